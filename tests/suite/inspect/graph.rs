//! `understudy graph`.

use super::with_role;
use crate::support::Project;

/// Each node of the text, as `*NUMBER NAME <- EDGES`.
fn nodes(project: &Project, flags: &[&str]) -> Vec<String> {
    let text = project.run(&[&["graph"], flags].concat()).success().stdout;
    let node = regex::Regex::new(r"(?m)^([* ]) +(\d+) [│ ]*(.*) \(.*\) *(.*)$").unwrap();
    let brief = |found: regex::Captures<'_>| {
        let (_, [mark, number, name, edges]) = found.extract();
        format!("{mark}{number} {name} <- {edges}").trim_end_matches(" <- ").trim().to_owned()
    };
    node.captures_iter(&text).map(brief).collect()
}

const OBJECTS: &str = "
    - {name: Read a, k8s_info: {kind: Secret, namespace: n, name: a}, register: a}
    - {name: Read b, k8s_info: {kind: Secret, namespace: n, name: b}}
    - {name: Write c, k8s: {kind: Pod, namespace: n, name: c, wait: true}, when: a.resources}
    - {name: Write d, k8s: {kind: Pod, namespace: n, name: d}}
    - {name: Write some, k8s: {kind: Pod, namespace: n, name: '{{ some }}'}}
    - {name: Write b, k8s: {kind: Secret, namespace: n, name: b}, needs: [Write d]}";

#[test]
fn the_order_that_linear_imposes_is_drawn() {
    let expected = [
        "*1 Read a",
        "2 Read b",
        "*3 Write c <- after 1: variable a; after 2: linear",
        "*4 Write d <- after 3: linear",
        "*5 Write some <- after 4: linear",
        "*6 Write b <- after 5: linear",
    ];
    let found = nodes(&with_role(Project::new(), "", OBJECTS), &[]);
    assert_eq!(found[2..], expected[2..]);
    assert_eq!(found[..2].iter().filter(|read| read.starts_with('*') && !read.contains("<-")).count(), 1);
}

#[test]
fn under_graph_an_object_whose_name_is_a_template_may_be_any() {
    let expected = [
        "*1 Read a",
        "2 Read b",
        "*3 Write c <- after 1: variable a",
        "4 Write d",
        "5 Write some <- maybe 3-4: unknown object",
        "6 Write b <- after 2: same object; after 4: needs",
    ];
    assert_eq!(nodes(&with_role(Project::new(), "strategy: graph", OBJECTS), &[]), expected);
    assert_eq!(nodes(&with_role(Project::new(), "", OBJECTS), &["app", "--strategy", "graph"]), expected);
}

#[test]
fn a_template_file_orders_writes_and_a_computed_name_may_read_any_variable() {
    let tasks = "
        - {name: One, k8s: {template: a.j2}, register: one}
        - {name: Two, k8s: {template: b.j2}}
        - {name: Any, debug: {msg: '{{ vars[chosen] }}'}}";
    let expected = ["*1 One", "*2 Two <- after 1: unknown object", "3 Any <- maybe 1: unknown variable"];
    assert_eq!(nodes(&with_role(Project::new(), "strategy: graph", tasks), &[]), expected);
}

#[test]
fn edges_lead_through_blocks_includes_and_roles() {
    let tasks = "
        - name: Guard
          block: [{name: Try, set_fact: {a: 1}}]
          rescue: [{name: Mend, debug: {}}]
        - {name: Choose, include_tasks: 'on-{{ a }}.yml'}
        - {name: Call, include_role: {name: other}}";
    let project = with_role(Project::new(), "strategy: graph", tasks);
    project.write("roles/app/tasks/on-1.yml", "- {name: First, command: 'true'}");
    project.write("roles/app/tasks/on-2.yml", "- {name: Second, command: 'true'}");
    project.write("roles/other/tasks/main.yml", "- {name: Again, include_role: {name: other}}");
    let expected = [
        "*1 Try",
        "*2 Mend <- after 1: section",
        "*3 Choose <- after 2: whole block",
        "4 First <- after 3: include",
        "*5 Second <- after 3: include",
        "*6 Call <- after 4-5: barrier",
        "*7 Again <- after 6: include",
    ];
    assert_eq!(nodes(&project, &[]), expected);
    project.run(&["graph"]).says("│ │ rescue\n").says("│ roles/app/tasks/on-2.yml\n").says("back to role other");
}

#[test]
fn what_is_repeated_or_deep_is_folded() {
    let project = with_role(Project::new(), "", "- include_tasks: a.yml\n- include_tasks: a.yml");
    project.write("roles/app/tasks/a.yml", "- command: one\n- command: two");
    project.run(&["graph"]).success().says("(2 tasks, as 2-3)").says("The critical path, 6 tasks: 1-5");
    assert_eq!(nodes(&project, &["--depth", "1"]).len(), 4);
}

#[test]
fn names_stay_text_in_dot_and_mermaid() {
    let tasks = r#"[{name: "a\"] --> <b>&lt;\\N `x`\n%%{init}\e[1m", debug: {}}, {command: x}]"#;
    let project = with_role(Project::new(), "", tasks);
    project
        .run(&["graph", "--format", "dot"])
        .says(r#"n1 [label="1 a\"] --> <b>&amp;lt;\\N `x` %%{init} [1m\n(debug, main.yml:1)""#)
        .says(r#"n1 -> n2 [label="barrier""#);
    project
        .run(&["graph", "--format", "mermaid"])
        .says("n1[\"1 a#34;#93; #45;#45;#62; #60;b#62;#38;lt#59;#92;N #96;x#96; #37;#37;#123;init#125; #91;1m<br>")
        .says("n1 ==>|\"barrier\"| n2");
}

#[test]
fn the_kind_is_asked_for_only_if_there_are_several() {
    let project = with_role(Project::new(), "", "- debug: {}");
    project.run(&["graph", "Apq"]).failure("did you mean `App`?");
    project.run(&["graph", "--finalizer"]).failure("App has no finalizer");
    project.write(
        "watches.yaml",
        "[{group: a, version: v1, kind: App, role: app}, {group: b, version: v1, kind: App, role: app}]",
    );
    project.run(&["graph"]).failure("name one of: App.a, App.b");
    project.run(&["graph", "app.b"]).success().says("App: 1 task, strategy linear");
}
