//! Waiting for the cluster to get where a case wants it, and knowing when to give up.

use std::time::{Duration, Instant};

use tokio::sync::mpsc::error::TryRecvError;

use super::{Failure, Trial, at};
use crate::cli::test::case::Written;
use crate::cli::test::expectation::{Expectation, select};
use crate::cli::test::report::{Finding, Outlook};
use crate::cluster::ObjectRef;
use crate::value::Value;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Unless a timeout is given, a wait also ends once nothing has happened for this long and nothing is about to.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(30);
/// How the operator's error begins for a run that could not start.
const DOES_NOT_LOAD: &str = "The role does not load";

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// The operator watches the resource's kind.
    Watching,
    /// The operator has nothing left to do, more than `after` runs have begun, and all is as expected.
    Settled {
        resource: &'a ObjectRef,
        after: Option<usize>,
        expect: &'a Expectation,
    },
    /// The first run of a new operator has ended, and changed nothing.
    Unchanged,
    Exists(&'a Written),
    Gone(&'a [ObjectRef]),
    Objects(&'a Expectation),
}

impl Trial<'_> {
    pub(super) async fn wait(&mut self, goal: Goal<'_>) -> Result<(), Failure> {
        let timeout = self.case.timeout.or(self.bench.timeout);
        let (began, mut last_change, mut last_state) = (Instant::now(), Instant::now(), String::new());
        loop {
            self.listen_for(goal)?;
            let begun = self.runs.begun;
            let mut findings = self.obstacles(goal).await?;
            if findings.is_empty() {
                // What was read counts only if no run was changing it meanwhile.
                if !matches!(goal, Goal::Settled { .. }) || self.listen().map(|()| self.runs.begun == begun)? {
                    return Ok(());
                }
                findings.push(self.unfinished());
            }
            let state: String = findings.iter().flat_map(|it| [it.diagnostic.message.as_str(), &it.detail]).collect();
            if std::mem::replace(&mut last_state, state) != last_state {
                last_change = Instant::now();
            }
            let is_silent = last_change.elapsed() > LONGEST_SILENCE && self.runs.is_silent_for(LONGEST_SILENCE);
            let is_over = match findings.iter().map(|finding| finding.outlook).max() {
                Some(Outlook::Hopeless) => true,
                Some(Outlook::Unknown) if timeout.is_none() && is_silent => true,
                _ => began.elapsed() > timeout.unwrap_or(LONGEST_WAIT),
            };
            if is_over {
                return Err(Failure(findings));
            }
            tokio::time::sleep(INTERVAL.max(began.elapsed() / 50)).await;
        }
    }

    /// Takes in what the operator has logged.
    pub(super) fn listen(&mut self) -> Result<(), Failure> {
        while self.hear_one()? {}
        Ok(())
    }

    /// The first run of a new operator must be judged before the next takes its place.
    fn listen_for(&mut self, goal: Goal<'_>) -> Result<(), Failure> {
        while !(matches!(goal, Goal::Unchanged) && self.runs.last.is_some()) && self.hear_one()? {}
        Ok(())
    }

    /// Whether there was a record to take in.
    fn hear_one(&mut self) -> Result<bool, Failure> {
        match self.operator.as_mut().map(|operator| operator.log.try_recv()) {
            Some(Ok(record)) => {
                self.story.push_str(&self.view.retell(&record));
                self.runs.hear(record);
                Ok(true)
            }
            Some(Err(TryRecvError::Empty)) => Ok(false),
            _ => Err(Finding::at(&self.case.place, "the operator ended").into()),
        }
    }

    async fn obstacles(&self, goal: Goal<'_>) -> Result<Vec<Finding>, Failure> {
        Ok(match goal {
            Goal::Watching if self.runs.is_watched => Vec::new(),
            Goal::Watching => {
                let help = format!("{} needs an entry for it", self.bench.launch.watches_file.display());
                vec![Finding::at(&self.case.resource.place, "the operator does not watch this kind").with_help(&help)]
            }
            Goal::Settled { resource, after, expect } => self.unsettled(resource, after, expect).await?,
            Goal::Unchanged => match &self.runs.last {
                Some(run) => {
                    run.changes(&self.case.place).map(|it| it.with_outlook(Outlook::Hopeless)).into_iter().collect()
                }
                None => vec![self.unfinished()],
            },
            Goal::Exists(target) => {
                let found = select(&target.value, &self.objects).await.map_err(at(&target.place))?;
                Vec::from_iter(found.is_empty().then(|| Finding::at(&target.place, "there is no such object")))
            }
            Goal::Gone(objects) => self.remaining(objects).await?,
            Goal::Objects(expect) => expect.of_objects(&self.objects).await,
        })
    }

    fn unfinished(&self) -> Finding {
        match (&self.runs.last, self.runs.is_running()) {
            (_, true) => Finding::at(&self.case.place, "the run has not ended").with_help("`timeout` gives it longer"),
            (Some(last), _) if last.end.is_unsettled() => Finding::at(&self.case.place, "the runs have not settled"),
            _ => Finding::at(&self.case.resource.place, "the operator did not run the resource")
                .with_help("does the watch's `selector` match it?"),
        }
    }

    async fn unsettled(
        &self,
        resource: &ObjectRef,
        after: Option<usize>,
        expect: &Expectation,
    ) -> Result<Vec<Finding>, Failure> {
        let has_run = after.is_none_or(|count| self.runs.begun > count) && !self.runs.is_running();
        let object = self.read(resource).await?;
        // A role may delete its own resource, and then no run follows the one that changed something.
        let last = self.runs.last.as_ref().filter(|last| has_run && (!last.end.is_unsettled() || object.is_null()));
        let Some(last) = last else { return Ok(vec![self.unfinished()]) };
        let error = &last.end.error;
        let mut findings = match &expect.failure {
            Some(wanted) if !last.end.has_failed() => vec![Finding::at(&wanted.place, "the run did not fail")],
            Some(wanted) if !error.contains(&wanted.value.to_string()) => {
                vec![Finding::at(&wanted.place, format!("the run failed in another way: {error}"))]
            }
            // Whatever else is amiss follows from this.
            _ if last.end.has_failed() && !expect.allows_failure() => return Ok(vec![self.failed_run(error)]),
            _ => Vec::new(),
        };
        findings.extend(expect.of_resource(&object));
        findings.extend(expect.of_objects(&self.objects).await);
        let is_progressing = object["status"]["conditions"].items().any(|it| it["reason"] == "ObjectProgressing");
        if let Some(first) = findings.first_mut().filter(|_| is_progressing && self.case.simulate) {
            first.outlook = Outlook::Promising;
        }
        Ok(findings)
    }

    fn failed_run(&self, error: &str) -> Finding {
        let finding = Finding::at(&self.case.place, error);
        if error.starts_with(DOES_NOT_LOAD) {
            return finding.with_outlook(Outlook::Hopeless);
        }
        finding.with_help("if the run is meant to fail, expect `failure: PART OF THE MESSAGE`")
    }

    async fn remaining(&self, objects: &[ObjectRef]) -> Result<Vec<Finding>, Failure> {
        let mut findings = Vec::new();
        for object in objects {
            let metadata = self.read(object).await?["metadata"].clone();
            let finalizers: Vec<String> = metadata["finalizers"].items().map(Value::to_string).collect();
            let finding =
                |state: &str| Finding::at(&self.case.place, format!("deletion did not finish: {object} {state}"));
            if !metadata["deletionTimestamp"].is_null() {
                findings.push(finding(&format!("is held by the finalizer {}", finalizers.join(", "))));
            } else if !metadata.is_null() {
                findings.push(finding("is still there").with_outlook(Outlook::Promising));
            }
        }
        let error = self.runs.last.as_ref().map(|last| last.end.error.clone()).filter(|error| !error.is_empty());
        findings.iter_mut().take(1).for_each(|first| first.diagnostic.notes.extend(error.clone()));
        Ok(findings)
    }
}
