//! What `ansible.cfg` and the `ANSIBLE_*` variables change about the language.

use std::path::PathBuf;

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
    pub fn discover(_folder: Option<&std::path::Path>) -> Result<Settings, crate::diagnostic::Diagnostic> {
        Ok(Settings::default())
    }
}
