//! `understudy doc`, and the pages that it writes.

use crate::support::Project;

#[test]
fn the_reference_pages_are_current() {
    for page in ["modules", "filters", "tests", "lookups"] {
        let file = format!("docs/reference/{page}.md");
        let committed = std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(&file)).unwrap();
        let current = Project::new().run(&["doc", page]).success().stdout;
        assert!(committed == current, "{file} is stale: run `cargo run -- doc {page} > {file}`");
    }
}

#[test]
fn a_name_finds_all_that_it_stands_for() {
    Project::new().run(&["doc", "file"]).success().says("## file").says("## Lookups").says("## Tests");
    Project::new().run(&["doc", "combnie"]).failure("did you mean `combine`?");
}
