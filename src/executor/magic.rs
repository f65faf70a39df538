//! The variables that Ansible defines itself.

use super::scope::Scope;
use super::state::State;
use crate::template::Host;
use crate::value::{Map, Value, map};

/// Those that are always defined, outside a role too.
pub const NAMES: [&str; 22] = [
    "ansible_check_mode",
    "ansible_connection",
    "ansible_diff_mode",
    "ansible_facts",
    "ansible_host",
    "ansible_play_batch",
    "ansible_play_hosts",
    "ansible_play_hosts_all",
    "ansible_play_name",
    "ansible_play_role_names",
    "ansible_playbook_python",
    "ansible_python_interpreter",
    "ansible_run_tags",
    "ansible_search_path",
    "ansible_skip_tags",
    "ansible_verbosity",
    "ansible_version",
    "group_names",
    "groups",
    "inventory_hostname",
    "inventory_hostname_short",
    "playbook_dir",
];

/// Those that nothing overrides.
pub fn fixed(scope: &Scope<'_, '_>, state: &State<'_>, name: &str) -> Option<Value> {
    let (options, play) = (scope.run.options, &scope.context.play);
    let hosts = || Value::from(vec!["localhost"]);
    Some(match name {
        "playbook_dir" => scope.work_dir().into(),
        "groups" => play.inventory.groups.iter().map(|group| (group, hosts())).collect::<Map>().into(),
        "ansible_play_hosts" | "ansible_play_hosts_all" | "ansible_play_batch" | "play_hosts" => hosts(),
        "ansible_play_name" => state.play.name.clone().into(),
        "ansible_play_role_names" | "ansible_role_names" | "role_names" => state.play.role_names.clone().into(),
        "ansible_search_path" => scope.search_path().iter().map(|folder| folder.as_path()).collect(),
        "ansible_check_mode" => options.check.into(),
        "ansible_diff_mode" => options.diff.into(),
        "ansible_verbosity" => u32::from(options.verbosity).into(),
        "ansible_run_tags" if options.tags.is_empty() => vec!["all"].into(),
        "ansible_run_tags" => options.tags.iter().collect(),
        "ansible_skip_tags" => options.skip_tags.iter().collect(),
        "ansible_playbook_python" => python(),
        // The release whose behaviour we match.
        "ansible_version" => {
            map! { "string" => "2.18.19", "full" => "2.18.19", "major" => 2, "minor" => 18, "revision" => 19 }.into()
        }
        _ => return scope.context.role.as_ref()?.magic.get(name).cloned(),
    })
}

/// Those that any variable of the same name overrides.
pub fn fallback(scope: &Scope<'_, '_>, state: &State<'_>, name: &str) -> Option<Value> {
    let inventories = &scope.run.loader.settings().inventory;
    Some(match name {
        "inventory_hostname" | "inventory_hostname_short" | "ansible_host" => "localhost".into(),
        "group_names" => scope
            .context
            .play
            .inventory
            .groups
            .iter()
            .skip(1)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect(),
        "ansible_connection" => "local".into(),
        "ansible_forks" => 5.into(),
        "ansible_config_file" => Value::Null,
        "ansible_inventory_sources" => inventories.iter().map(|path| path.as_path()).collect(),
        "inventory_dir" => {
            inventories.first().and_then(|path| if path.is_dir() { Some(path.as_path()) } else { path.parent() }).into()
        }
        "environment" => scope.context.environment.iter().map(|layer| layer.value.raw()).collect(),
        "ansible_python_interpreter" => python(),
        "ansible_facts" => {
            let facts = state.machine_facts().into_iter().chain([&state.variables.gathered]).flat_map(Map::iter);
            facts
                .map(|(name, value)| (name.to_string().trim_start_matches("ansible_").to_owned(), value))
                .collect::<Map>()
                .into()
        }
        // What old operators call it.
        "meta" => return scope.run.extra_vars.get("ansible_operator_meta").cloned(),
        _ => return None,
    })
}

fn python() -> Value {
    std::env::var("VIRTUAL_ENV").map_or_else(|_| "python3".into(), |folder| format!("{folder}/bin/python3").into())
}
