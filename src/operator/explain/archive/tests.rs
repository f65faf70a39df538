//! What the archive keeps, and what that costs.

use std::time::Instant;

use super::*;
use crate::diagnostic::{Place, Source};
use crate::executor::TaskReport;
use crate::operator::verdict::Outcome;

/// Files a run of `count` tasks that are all called `name`.
fn file(archive: &mut Archive, uid: usize, generation: i64, count: u32, name: &str) {
    let occasion = Occasion { trigger: Trigger::Period, job: Job::Main, generation, began: Instant::now() };
    let trail = Trail { occasion: occasion.clone(), secrets: Arc::default(), steps: Default::default() };
    let source = Source::new("main.yml", "- name: Apply");
    for line in 1..=count {
        trail.note(&TaskReport {
            task: TaskName { name: name.into(), role: None, place: Place { source: source.clone(), line, column: 1 } },
            action: "k8s".into(),
            is_handler: false,
            status: Status::Ok,
            result: Default::default(),
            items: Vec::new(),
            shows_result: false,
            error: None,
            changes: Vec::new(),
            duration: Duration::ZERO,
            ended: Instant::now(),
        });
    }
    let run = Finished {
        occasion,
        outcome: &Outcome::Unchanged,
        next: Next::Rest(None),
        secrets: &trail.secrets,
        pruned: &[],
    };
    archive.file(&uid.to_string().into(), &run, &trail.steps.lock());
}

fn generations(archive: &Archive, uid: usize) -> Vec<i64> {
    archive.describe(&uid.to_string()).iter().map(|run| run.generation).collect()
}

#[test]
fn a_resource_keeps_its_last_runs_and_a_run_its_last_tasks() {
    let mut archive = Archive::default();
    (1..=10).for_each(|generation| file(&mut archive, 0, generation, 1200, "Apply"));
    assert_eq!(generations(&archive, 0), [3, 4, 5, 6, 7, 8, 9, 10]);
    let run = archive.describe("0").remove(0);
    assert_eq!((run.omitted_tasks, run.tasks.len(), run.tasks[0].place.as_str()), (200, 1000, "main.yml:201"));
    assert_eq!((archive.labels.len(), size_of::<Task>()), (1000, 16));
}

#[test]
fn at_the_ceiling_every_resource_keeps_its_latest_run() {
    let mut archive = Archive::default();
    file(&mut archive, 0, 1, 12, "Apply");
    for generation in 1..=4 {
        (1..10_000).for_each(|uid| file(&mut archive, uid, generation, 12, "Apply"));
    }
    assert!(archive.bytes <= CEILING);
    assert_eq!((generations(&archive, 0), generations(&archive, 1)), (vec![1], vec![2, 3, 4]));
}

#[test]
fn computed_names_count_against_the_ceiling_and_go_with_their_runs() {
    let mut archive = Archive::default();
    (0..50).for_each(|uid| file(&mut archive, uid, 1, 1000, &format!("{uid:0200}")));
    assert!(archive.bytes <= CEILING && generations(&archive, 0).is_empty());
    (0..50).for_each(|uid| archive.forget(&uid.to_string()));
    assert_eq!((archive.bytes, archive.labels.len(), archive.serials.len(), archive.runs.len()), (0, 0, 0, 0));
}
