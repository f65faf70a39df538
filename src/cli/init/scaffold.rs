//! Which files make up a project and a kind. Their text is in `templates/`, with names such as `__KIND__` to fill in.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::draft::Draft;
use super::names::{Names, project_name};
use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::value::Value;
use crate::yaml::{self, DumpOptions};

static PROJECT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/cli/init/templates/project");
const IMAGE: &str = concat!("understudy:", env!("CARGO_PKG_VERSION"));
const BACKUP_GROUP: &str = "understudy.dev";
const RIGHTS: &str = "config/rbac/role.yaml";

/// What adding kinds takes. Each pair is a file's path or name, and its template.
struct Addition<'a> {
    watches: &'a str,
    /// A mapping with `rules`.
    rights: &'a str,
    crd: (&'a str, &'a str),
    sample: (&'a str, &'a str),
    others: &'a [(&'a str, &'a str)],
}

pub struct Scaffold {
    pub is_new: bool,
    draft: Draft,
    watches_file: PathBuf,
    placeholders: Vec<(&'static str, String)>,
}

impl Scaffold {
    /// A folder without a watches file gets the files that every project has.
    pub fn open(project: &Path, watches_file: &Path) -> Result<Scaffold, Diagnostic> {
        let whole = project.canonicalize().unwrap_or_else(|_| project.to_owned());
        let name = project_name(&whole.file_name().unwrap_or_default().to_string_lossy());
        let draft = Draft::new(project);
        let mut scaffold = Scaffold {
            is_new: !draft.exists(watches_file),
            draft,
            watches_file: watches_file.to_owned(),
            placeholders: vec![
                ("__PROJECT__", name),
                ("__IMAGE__", IMAGE.to_owned()),
                ("__WATCHES__", watches_file.display().to_string()),
            ],
        };
        if scaffold.is_new {
            scaffold.add_folder(&PROJECT)?;
        } else {
            yaml::load_file(&project.join(watches_file), &Settings::default())?;
        }
        Ok(scaffold)
    }

    fn add_folder(&mut self, folder: &Dir<'_>) -> Result<(), Diagnostic> {
        for file in folder.files() {
            let path = if file.path() == Path::new("watches.yaml") { &self.watches_file } else { file.path() };
            self.draft.create_or_keep(path, self.fill(file.contents_utf8().unwrap_or_default()))?;
        }
        folder.dirs().try_for_each(|inner| self.add_folder(inner))
    }

    /// The API group of the project's first kind of its own.
    pub fn own_group(&self) -> Option<String> {
        let watches = self.draft.items(&self.watches_file, None);
        let mut groups = watches.iter().filter_map(|watch| watch["group"].as_str());
        groups.find(|group| *group != BACKUP_GROUP && Names::new("Any", group, "v1", None).is_ok()).map(str::to_owned)
    }

    pub fn add_kind(&mut self, names: &Names) -> Result<(), Diagnostic> {
        self.placeholders.extend([
            ("__KIND__", names.kind.clone()),
            ("__GROUP__", names.group.clone()),
            ("__VERSION__", names.version.clone()),
            ("__PLURAL__", names.plural.clone()),
            ("__ROLE__", names.role()),
            ("__SAMPLE__", names.sample_file()),
        ]);
        self.add(&Addition {
            watches: include_str!("templates/kind/watch.yaml"),
            rights: include_str!("templates/kind/rules.yaml"),
            crd: (&names.crd_file(), include_str!("templates/kind/crd.yaml")),
            sample: (&names.sample_file(), include_str!("templates/kind/sample.yaml")),
            others: &[
                ("roles/__ROLE__/defaults/main.yml", include_str!("templates/kind/defaults.yml")),
                ("roles/__ROLE__/tasks/main.yml", include_str!("templates/kind/tasks.yml")),
                ("roles/__ROLE__/templates/deployment.yaml.j2", include_str!("templates/kind/deployment.yaml.j2")),
                ("roles/__ROLE__/vars/main.yml", include_str!("templates/kind/vars.yml")),
                ("tests/__ROLE__.yaml", include_str!("templates/kind/cases.yaml")),
            ],
        })?;
        self.draft.require_absent(format!("roles/{}", names.role()))
    }

    pub fn add_backups(&mut self) -> Result<(), Diagnostic> {
        if self.is_new && !self.draft.exists("roles") {
            // The Dockerfile copies the folder.
            self.draft.create("roles/.gitkeep", String::new())?;
        }
        self.add(&Addition {
            watches: include_str!("templates/backup/watches.yaml"),
            rights: include_str!("../../../deploy/operator/backup-rights.yaml"),
            crd: ("understudy.dev_backup.yaml", include_str!("../../../deploy/crds/backup.yaml")),
            sample: ("understudy_v1_backupschedule.yaml", include_str!("templates/backup/sample.yaml")),
            others: &[("tests/understudy_backup.yaml", include_str!("templates/backup/cases.yaml"))],
        })
    }

    fn add(&mut self, addition: &Addition<'_>) -> Result<(), Diagnostic> {
        self.add_watches(&self.fill(addition.watches))?;
        self.add_manifest("config/crd", &format!("bases/{}", addition.crd.0), addition.crd.1)?;
        self.add_manifest("config/samples", addition.sample.0, addition.sample.1)?;
        for (path, template) in addition.others {
            self.draft.create(self.fill(path), self.fill(template))?;
        }
        self.add_rules(&yaml::parse(&self.fill(addition.rights))?["rules"])
    }

    fn add_watches(&mut self, watches: &str) -> Result<(), Diagnostic> {
        let (old, file) = (self.draft.items(&self.watches_file, None), self.watches_file.display());
        let identity = |watch: &Value| (watch["group"].to_string(), watch["kind"].to_string().to_lowercase());
        if let Some(taken) =
            yaml::parse(watches)?.items().find(|new| old.iter().any(|it| identity(it) == identity(new)))
        {
            return Err(Diagnostic::new(format!(
                "{file} has the kind {} of {} already",
                taken["kind"], taken["group"]
            )));
        }
        self.draft.append(&self.watches_file, None, watches)
    }

    /// A file in `folder`, and its line in the folder's kustomization if there is one.
    fn add_manifest(&mut self, folder: &str, name: &str, template: &str) -> Result<(), Diagnostic> {
        self.draft.create(Path::new(folder).join(name), self.fill(template))?;
        let kustomization = Path::new(folder).join("kustomization.yaml");
        if self.is_new || self.draft.exists(&kustomization) {
            self.draft.append_or_ask(&kustomization, "resources", &format!("- {name}"));
        }
        Ok(())
    }

    fn add_rules(&mut self, rules: &Value) -> Result<(), Diagnostic> {
        let granted = self.draft.items(Path::new(RIGHTS), Some("rules"));
        let new: Value = rules.items().filter(|rule| !granted.contains(rule)).collect();
        if new.is_truthy() {
            let options = DumpOptions { sort_keys: false, width: Some(120), ..DumpOptions::default() };
            self.draft.append_or_ask(Path::new(RIGHTS), "rules", &yaml::dump(&new.unshared(), &options)?);
        }
        Ok(())
    }

    fn fill(&self, template: &str) -> String {
        self.placeholders.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    pub fn write(self) -> Result<(), Diagnostic> {
        self.draft.write()
    }
}
