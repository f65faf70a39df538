//! The loop of `dev`: show what the operator does, and on a save apply what changed and start it anew.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use futures::stream::{self, StreamExt};

use super::Arguments;
use super::saves::{Echoes, Save, Saves};
use crate::cli::workbench::screen::{self, BOLD, CYAN, DIM, YELLOW, print, row};
use crate::cli::workbench::{Happening, Manifest, Manifests, Operator, Record, Site, View, short};
use crate::cluster::{Error, ObjectRef};
use crate::plane::simulate_node;
use crate::value::Value;

/// How long the screen must be still before the way to go on is added, so that it does not scroll away.
const LULL: Duration = Duration::from_secs(2);
const FILES_NAMED: usize = 3;
/// The exit code for a wrong command line, which no save can mend.
const USAGE_ERROR: i32 = 2;

pub struct Session {
    arguments: Arguments,
    /// `None` from the moment that it ends by itself until the next save.
    operator: Option<Operator>,
    site: Site,
    manifests: Manifests,
    /// The JSON of what needs no applying while it stays as it is.
    applied: HashSet<String>,
    view: View,
    echoes: Echoes,
}

impl Session {
    /// The site has the CRDs already.
    pub fn new(arguments: Arguments, site: Site, manifests: Manifests) -> Session {
        let applied = manifests.definitions.iter().map(|definition| definition.object.to_compact_json()).collect();
        let view = View::new(&arguments.launch.watches_file);
        Session { arguments, operator: None, site, manifests, applied, view, echoes: Echoes::default() }
    }

    /// Returns only with an error.
    pub async fn follow(&mut self, mut saves: Saves) -> Result<()> {
        self.start_operator()?;
        screen::step("Started", "the operator");
        self.apply_manifests().await;
        let mut simulation = match self.site.plane() {
            Some(plane) => simulate_node(&plane.client()).boxed(),
            None => stream::pending().boxed(),
        };
        let mut invitation = Some(self.invitation());
        loop {
            tokio::select! {
                record = next_record(&mut self.operator) => match record {
                    Some(record) => self.show(&record).await,
                    None => self.operator_ended().await?,
                },
                saved = saves.next() => self.reload(saved?).await?,
                Some(pretence) = simulation.next() => {
                    print(&row(CYAN, "simulated", &format!("{} is {}", pretence.object, pretence.state)));
                }
                () = tokio::time::sleep(LULL) => {
                    self.site.check()?;
                    if let Some(text) = invitation.take() {
                        print(&text);
                        self.view.interrupt();
                    }
                }
            }
        }
    }

    pub async fn end(mut self) {
        self.stop_operator().await;
    }

    fn start_operator(&mut self) -> Result<()> {
        self.view.restart();
        self.operator = Some(Operator::start(&self.site, &self.arguments.launch, &[])?);
        Ok(())
    }

    async fn stop_operator(&mut self) -> Option<std::process::ExitStatus> {
        self.operator.take()?.stop().await
    }

    async fn operator_ended(&mut self) -> Result<()> {
        let code = self.stop_operator().await.and_then(|status| status.code());
        ensure!(code != Some(USAGE_ERROR), "the operator does not take the flags after `--`");
        print(&row(YELLOW.bold(), "Waiting", "for a save: the operator has ended"));
        Ok(())
    }

    async fn show(&mut self, record: &Record) {
        print(&self.view.retell(record));
        match record.happening() {
            Happening::TaskFinished => self.echoes.task_ended(SystemTime::now()),
            // The operator's own log tells of a cluster that cannot be read.
            Happening::RunFinished => {
                if let Ok(Some(resource)) = self.resource_of(record).await {
                    print(&self.view.roles_conditions(record, &resource["status"]));
                }
            }
            _ => {}
        }
    }

    async fn resource_of(&self, record: &Record) -> Result<Option<Value>, Error> {
        let kind = self.site.objects.kind(record.api_version(), &record.kind).await?;
        self.site.objects.get(&ObjectRef::new(&kind, &record.namespace, &record.name)).await
    }

    async fn reload(&mut self, saved: Vec<Save>) -> Result<()> {
        self.view.interrupt();
        if self.echoes.is_echo(&saved, SystemTime::now()) {
            screen::note(&format!("not reloading for {}, which the role itself seems to write", names(&saved)));
            return Ok(());
        }
        print(&format!("\n{}", row(CYAN.bold(), "Reloading", &names(&saved))));
        let holds = |save: &Save, manifests: &[Manifest]| manifests.iter().any(|it| it.file == short(&save.file));
        let is_sample = |save: &Save| holds(save, &self.manifests.samples) && !holds(save, &self.manifests.definitions);
        let needs_restart = self.operator.is_none() || !saved.iter().all(is_sample);
        if needs_restart {
            self.stop_operator().await;
        }
        match self.arguments.manifests() {
            Ok(manifests) => self.manifests = manifests,
            Err(error) => screen::warn(&error),
        }
        self.apply_manifests().await;
        if needs_restart { self.start_operator() } else { Ok(()) }
    }

    /// Applies what is new or was refused before. An edit made with kubectl lasts until its file changes.
    async fn apply_manifests(&mut self) {
        self.manifests.flaws.iter().for_each(screen::warn);
        let wanted: Vec<Manifest> = [&self.manifests.definitions[..], &self.manifests.samples].concat();
        let before = std::mem::take(&mut self.applied);
        for manifest in wanted {
            let json = manifest.object.to_compact_json();
            if !before.contains(&json) {
                match self.site.objects.apply(&manifest.object).await {
                    Ok(object) => screen::step("Applied", &object.to_string()),
                    Err(error) => {
                        screen::warn(&manifest.refused(&error));
                        continue;
                    }
                }
            }
            self.applied.insert(json);
        }
    }

    fn invitation(&self) -> String {
        let idle = if self.manifests.samples.is_empty() { "No resource was applied: -f FILE names one.\n" } else { "" };
        let Some(plane) = self.site.plane() else { return format!("\n{idle}Save a file to reload. Ctrl-C ends.\n") };
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
        let kinds = [self.manifests.plurals(), vec!["all"]].concat().join(",");
        format!(
            "\n{idle}Save a file to reload. To look around, in another terminal:\n\n  \
             {BOLD}export KUBECONFIG={}\n  export PATH=\"$PATH\":{}\n  kubectl get {kinds}{BOLD:#}\n\n\
             Ctrl-C ends everything and leaves nothing behind.\n",
            quoted(&plane.kubeconfig()),
            quoted(&plane.bin()),
        )
    }
}

async fn next_record(operator: &mut Option<Operator>) -> Option<Record> {
    match operator {
        Some(operator) => operator.log.recv().await,
        None => std::future::pending().await,
    }
}

fn names(saved: &[Save]) -> String {
    let named: Vec<_> = saved.iter().take(FILES_NAMED).map(|save| short(&save.file).to_string_lossy()).collect();
    match saved.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} {DIM}and {more} more{DIM:#}", named.join(", ")),
    }
}
