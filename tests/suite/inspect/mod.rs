//! The commands that look at a project and change nothing.

mod graph;
mod help;
mod plan;
mod rbac;
mod schema;

use crate::support::Project;

/// `project`, with one watch of `App` that has these further `fields`, and a role of these `tasks`.
fn with_role(project: Project, fields: &str, tasks: &str) -> Project {
    project.write("watches.yaml", &format!("- {{group: example.com, version: v1, kind: App, role: app, {fields}}}"));
    project.write("roles/app/tasks/main.yml", tasks);
    project
}
