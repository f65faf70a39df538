//! Past each limit a template fails with a message, and the play goes on.

use super::table;
use crate::support::Project;

#[test]
fn runaway_templates_are_stopped() {
    table::check(&Project::new(), include_str!("tables/limits.txt"));
}

#[test]
fn oversized_sources_are_refused_before_they_overflow_the_stack() {
    let chain = |link: &str, count| link.repeat(count);
    let cases = [
        format!("{{{{ 0{} }}}} => \"400\"", chain(" + 1", 400)),
        format!("{{{{ [{}] | length }}}} => \"20000\"", chain("1, ", 20_000)),
        format!("{{{{ 0{} }}}} => fails: more than 500 deep", chain(" + 1", 900)),
        format!("{{{{ 0{} }}}} => fails: chains more than 2000 tokens", chain(" + 1", 50_000)),
        format!("{{{{ {}1 }}}} => fails: chains more than 2000 tokens", chain("-", 50_000)),
        format!("{{{{ {}1 => fails: chains more than 2000 tokens", chain("not ", 50_000)),
        format!("{{{{ n{} }}}} => fails: chains more than 2000 tokens", chain(" | abs", 50_000)),
        format!("{{{{ {}1{} }}}} => fails: recursion", chain("(", 900), chain(")", 900)),
        format!("{}x => fails: recursion", chain("{% if n %}", 5000)),
        format!("{{% if 0 %}}{}{{% else %}}x{{% endif %}} => \"x\"", chain("{% elif 0 %}", 1000)),
        format!("{{% if 0 %}}{}{{% endif %}} => fails: more than 1000 `elif`", chain("{% elif 0 %}", 20_000)),
        format!("{{{{ ('[' * 5000) | length }}}}{} => \"5000\"", chain("{# #}", 1000)),
    ];
    table::check(&Project::new(), &cases.join("\n"));
}

#[test]
fn a_long_template_file_is_refused() {
    let project = Project::new();
    project.write_bytes("long.j2", "{{ 1 }}".to_owned() + "x".repeat(16 << 20).as_str());
    project.tasks("- template: {src: long.j2, dest: out}").failure("longer than 16 MiB");
}
