//! What `ansible.cfg` and the `ANSIBLE_*` variables change about the language.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ini::Ini;

use crate::diagnostic::Diagnostic;
use crate::expand::expand_path;
use crate::value::Value;

#[derive(Clone, Default)]
pub struct Settings {
    pub jinja2_native: bool,
    /// Such as `jinja2.ext.do` and `jinja2.ext.loopcontrols`.
    pub jinja2_extensions: Vec<String>,
    /// `hash_behaviour = merge`.
    pub merge_hashes: bool,
    /// `gathering = explicit`.
    pub explicit_gathering: bool,
    pub force_handlers: bool,
    /// Accept `when: "'{{ text }}' == 'a'"` for unsafe text, which Ansible refuses. An operator must, since a
    /// resource's text is unsafe only here.
    pub quoted_data_in_conditions: bool,
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub library: Vec<PathBuf>,
    pub module_utils: Vec<PathBuf>,
    pub filter_plugins: Vec<PathBuf>,
    pub test_plugins: Vec<PathBuf>,
    pub lookup_plugins: Vec<PathBuf>,
    pub inventory: Vec<PathBuf>,
    pub vault_passwords: Vec<Vec<u8>>,
}

impl Settings {
    /// Reads the first `ansible.cfg` found (`$ANSIBLE_CONFIG`, `folder`, home, `/etc/ansible`), then the environment.
    pub fn discover(folder: Option<&Path>) -> Result<Settings, Diagnostic> {
        let config = Config::find(folder)?;
        let plugins = |key, variable, kind| config.paths(&[key], &[variable], &format!("plugins/{kind}"));
        let mut settings = Settings {
            jinja2_native: config.flag("jinja2_native", "ANSIBLE_JINJA2_NATIVE")?,
            jinja2_extensions: config.list("jinja2_extensions", "ANSIBLE_JINJA2_EXTENSIONS"),
            merge_hashes: config.choice("hash_behaviour", "ANSIBLE_HASH_BEHAVIOUR", &["replace", "merge"])? == "merge",
            explicit_gathering: config.choice("gathering", "ANSIBLE_GATHERING", &["implicit", "explicit", "smart"])?
                == "explicit",
            force_handlers: config.flag("force_handlers", "ANSIBLE_FORCE_HANDLERS")?,
            roles_path: config.paths(&["roles_path"], &["ANSIBLE_ROLES_PATH"], "roles"),
            collections_path: config.paths(
                &["collections_path", "collections_paths"],
                &["ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_COLLECTIONS_PATHS"],
                "collections",
            ),
            library: plugins("library", "ANSIBLE_LIBRARY", "modules"),
            module_utils: plugins("module_utils", "ANSIBLE_MODULE_UTILS", "module_utils"),
            filter_plugins: plugins("filter_plugins", "ANSIBLE_FILTER_PLUGINS", "filter"),
            test_plugins: plugins("test_plugins", "ANSIBLE_TEST_PLUGINS", "test"),
            lookup_plugins: plugins("lookup_plugins", "ANSIBLE_LOOKUP_PLUGINS", "lookup"),
            inventory: config.split_paths(&["inventory"], &["ANSIBLE_INVENTORY"], ',').unwrap_or_default(),
            ..Settings::default()
        };
        let password_files = config.split_paths(&["vault_password_file"], &["ANSIBLE_VAULT_PASSWORD_FILE"], '\0');
        for file in password_files.unwrap_or_default() {
            settings.add_vault_password_file(&file)?;
        }
        Ok(settings)
    }

    /// Adds the password that `file` holds or, if it is a program, prints.
    pub fn add_vault_password_file(&mut self, file: &Path) -> Result<(), Diagnostic> {
        let read = || {
            if file.metadata()?.permissions().mode() & 0o111 == 0 {
                return std::fs::read(file);
            }
            let output = std::process::Command::new(std::path::absolute(file)?).output()?;
            output.status.success().then_some(output.stdout).ok_or(std::io::Error::other(output.status.to_string()))
        };
        let password = read().map_err(|cause| {
            Diagnostic::new(format!("cannot get a vault password from {}: {cause}", file.display()))
        })?;
        self.vault_passwords.push(password.trim_ascii().to_vec());
        Ok(())
    }
}

/// The `[defaults]` section of an `ansible.cfg`, under the environment.
#[derive(Default)]
struct Config {
    path: PathBuf,
    file: Ini,
}

impl Config {
    fn find(folder: Option<&Path>) -> Result<Config, Diagnostic> {
        let named = env::var_os("ANSIBLE_CONFIG").map(PathBuf::from);
        let candidates = [
            named.map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path }),
            folder.map(|folder| folder.join("ansible.cfg")),
            env::home_dir().map(|home| home.join(".ansible.cfg")),
            Some("/etc/ansible/ansible.cfg".into()),
        ];
        let Some(path) = candidates.into_iter().flatten().find(|path| path.is_file()) else {
            return Ok(Config::default());
        };
        let literal = ini::ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
        match Ini::load_from_file_opt(&path, literal) {
            Ok(file) => Ok(Config { path, file }),
            Err(cause) => Err(Diagnostic::new(format!("cannot read {}: {cause}", path.display()))),
        }
    }

    /// The setting, and the folder that a relative path in it starts from.
    fn get(&self, keys: &[&str], variables: &[&str]) -> Option<(String, &Path)> {
        let from_environment = variables.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
        from_environment.map(|value| (value, Path::new(""))).or_else(|| {
            let mut sections = self.file.section_all(Some("defaults")).rev();
            let line = sections.find_map(|section| keys.iter().find_map(|key| section.get_all(key).next_back()))?;
            let value = line.split(" ;").next().unwrap_or(line).trim().trim_matches(['"', '\'']);
            Some((value.to_owned(), self.path.parent()?))
        })
    }

    fn flag(&self, key: &str, variable: &str) -> Result<bool, Diagnostic> {
        let Some((text, _)) = self.get(&[key], &[variable]) else { return Ok(false) };
        Value::from(&text).to_flag().ok_or_else(|| self.invalid(key, variable, &text, "true or false"))
    }

    /// One of `choices`; the first is the default.
    fn choice(&self, key: &str, variable: &str, choices: &[&'static str]) -> Result<&'static str, Diagnostic> {
        let Some((text, _)) = self.get(&[key], &[variable]) else { return Ok(choices[0]) };
        let chosen = choices.iter().copied().find(|choice| *choice == text);
        chosen.ok_or_else(|| self.invalid(key, variable, &text, &choices.join(" or ")))
    }

    fn invalid(&self, key: &str, variable: &str, text: &str, expected: &str) -> Diagnostic {
        let origin = match env::var_os(variable) {
            Some(_) => variable.to_owned(),
            None => format!("`{key}` in {}", self.path.display()),
        };
        Diagnostic::new(format!("{origin} is `{text}`, but must be {expected}"))
    }

    fn list(&self, key: &str, variable: &str) -> Vec<String> {
        let (text, _) = self.get(&[key], &[variable]).unwrap_or((String::new(), Path::new("")));
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// A search path. By default it is `subfolder` of Ansible's standard places.
    fn paths(&self, keys: &[&str], variables: &[&str], subfolder: &str) -> Vec<PathBuf> {
        self.split_paths(keys, variables, ':').unwrap_or_else(|| {
            let home = env::var("ANSIBLE_HOME").unwrap_or_else(|_| "~/.ansible".into());
            let places = [home.as_str(), "/usr/share/ansible", "/etc/ansible"];
            places.iter().map(|place| expand_path(place).join(subfolder)).collect()
        })
    }

    fn split_paths(&self, keys: &[&str], variables: &[&str], separator: char) -> Option<Vec<PathBuf>> {
        let (text, base) = self.get(keys, variables)?;
        let items = text.split(separator).map(str::trim).filter(|item| !item.is_empty());
        Some(items.filter_map(|item| std::path::absolute(base.join(expand_path(item))).ok()).collect())
    }
}
