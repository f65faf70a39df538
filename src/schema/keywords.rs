//! The type and meaning of each keyword. Which keyword is allowed where is the loader's to say.

use serde_json::{Value, json};

use super::modules::one_of;
use super::{Fields, closed, described, list_of, reference};
use crate::playbook::vocabulary;

/// The schemas of the keywords in `lists`.
pub fn fields(lists: &[&[&str]]) -> Fields {
    let field = |name: &&str| {
        let (schema, meaning) = keyword(name);
        (name.to_string(), described(schema, meaning))
    };
    lists.iter().copied().flatten().map(field).collect()
}

fn keyword(name: &str) -> (Value, &'static str) {
    let [text, flag, number] = ["text", "flag", "number"].map(reference);
    let texts = json!({"type": ["array", "string", "number", "boolean", "null"]});
    let mappings = json!({"type": ["object", "array", "string", "null"]});
    let steps = list_of(reference("step"));
    match name {
        "name" => (text, "What it is called."),
        "vars" => (json!({"type": ["object", "array", "null"]}), "Variables for it and all within it."),
        "tags" => (texts, "What `--tags` and `--skip-tags` choose it by."),
        "collections" => (texts, "Where short names of modules and roles are looked for."),
        "environment" => (mappings, "Environment variables for its commands."),
        "module_defaults" => (mappings, "Arguments that each call of a module, or of a `group/NAME`, starts from."),
        "ignore_errors" => (flag, "Go on after it fails."),
        "no_log" => (flag, "Keep its arguments and result out of all output."),
        "check_mode" => (flag, "True only says what would change; false runs it even in check mode."),
        "diff" => (flag, "Show what it changes."),
        "timeout" => (number, "The most seconds that it may take."),
        "connection" | "delegate_to" => (text, "It must lead to localhost."),
        "become" => (flag, "It works only if the operator runs as that user already."),
        "become_user" => (text, "The user for `become`."),
        "when" => (texts, "Conditions, all of which must hold for it to run."),
        "needs" => (texts, "The names of the tasks that must succeed first."),
        "notify" => (texts, "The handlers to run if it changes something."),
        "args" => (mappings, "More arguments for the module."),
        "action" | "local_action" => (mappings, "The module and its arguments."),
        "register" => (
            json!({"type": ["string", "null"], "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}),
            "The variable that gets its result.",
        ),
        "loop" => (json!({"type": ["array", "string", "null"]}), "Run it for each of these, as `item`."),
        "loop_control" => (closed(fields(&[vocabulary::LOOP_CONTROLS])), "How its loop runs."),
        "loop_var" => (text, "The variable for the item, in place of `item`."),
        "index_var" => (text, "The variable for the item's position, from 0."),
        "label" => (json!({}), "What is shown for an item."),
        "pause" => (number, "The seconds between items."),
        "extended" => (flag, "Set `ansible_loop`."),
        "extended_allitems" => (flag, "False leaves `allitems` out of `ansible_loop`."),
        "break_when" => (texts, "Conditions that end the loop."),
        "until" => (texts, "Try again until these conditions hold."),
        "retries" => (number, "How often to try again."),
        "delay" => (number, "The seconds between tries."),
        "changed_when" => (texts, "Conditions that decide whether it changed something."),
        "failed_when" => (texts, "Conditions that decide whether it failed."),
        "async" => (number, "Run it in the background, for at most so many seconds."),
        "poll" => (number, "With `async`, 0 goes on without waiting."),
        "listen" => (texts, "Further names that notify this handler."),
        "block" => (steps, "Tasks that share these keywords."),
        "rescue" => (steps, "Tasks that run if one in `block` fails."),
        "always" => (steps, "Tasks that run after `block`, whatever came of it."),
        "file" => (text, "The file of tasks."),
        "apply" => (closed(fields(&[vocabulary::COMMON, vocabulary::BELOW_PLAY])), "Keywords for the included tasks."),
        "role" => (text, "The role's name."),
        "tasks_from" | "vars_from" | "defaults_from" | "handlers_from" => (text, "The file to use in place of `main`."),
        "public" => (flag, "Show the role's variables to later tasks."),
        "allow_duplicates" => (flag, "Run the role even if it has run."),
        "rolespec_validate" => (flag, "Check the role's arguments against its `argument_specs`."),
        "hosts" => (texts, "It must take in localhost."),
        "vars_files" => (texts, "Files of variables."),
        "pre_tasks" => (steps, "Tasks that run before the roles."),
        "roles" => (list_of(json!({"type": ["string", "object"]})), "Roles, each a name or a mapping with `role`."),
        "tasks" => (steps, "Tasks that run after the roles."),
        "post_tasks" => (steps, "Tasks that run last."),
        "handlers" => (steps, "Tasks that run when they are notified."),
        "gather_facts" => (flag, "Set the `ansible_*` facts of this machine."),
        "force_handlers" => (flag, "Run notified handlers even after a failure."),
        "strategy" => (one_of(&["linear", "graph", "free", "host_pinned"]), "`graph` lets writes and waits overlap."),
        _ if vocabulary::IMPORT_PLAYBOOK.contains(&name) => (text, "The playbook whose plays come here."),
        _ => (json!({}), "It changes nothing on a single local host."),
    }
}
