//! Follow-ups, loops, progress and fights, on a clock that the tests step.

use super::*;
use crate::diagnostic::{Place, Source};
use crate::executor::TaskName;
use crate::modules::Change;

const PERIOD: Option<Duration> = Some(Duration::from_secs(600));
const POLICY: Policy = Policy { period: PERIOD, requeue_on_change: None, finalizing: false };
const OBJECT: &str = "ConfigMap a/b";

/// The task on `line` sets a field to `value`.
fn wrote(line: u32, value: u64) -> Report {
    let place = Place { source: Source::new("main.yml", ""), line, column: 1 };
    let change =
        Change { object: OBJECT.to_owned(), verb: "updated", fields: vec!["data.a".to_owned()], values: value };
    let task = TaskName { name: "task".into(), role: None, place };
    Report { changes: vec![TaskChange { task, change: Some(change) }], ..Report::default() }
}

fn judge(history: &mut History, report: &Report, caveats: &Caveats, policy: Policy, now: Instant) -> (Outcome, Next) {
    let run = Success { report, caveats, pruned: &[], proxied_change: None, secrets: &Secrets::default() };
    history.succeeded(&run, policy, now)
}

/// The delays before the follow-ups, until the role is stopped.
fn follow_ups(history: &mut History, caveats: &Caveats, report_of_run: impl Fn(u32) -> Report) -> Vec<Duration> {
    let follow_up = |run| match judge(history, &report_of_run(run), caveats, POLICY, Instant::now()) {
        (Outcome::Changed(_), Next::Settle(delay)) => Some(delay),
        (Outcome::Repeating(_), Next::Rest(PERIOD)) => None,
        other => panic!("{other:?}"),
    };
    (1..1000).map_while(follow_up).collect()
}

#[test]
fn a_repeating_task_is_damped_until_an_outside_event() {
    let (mut history, none) = (History::default(), Caveats::default());
    assert_eq!(follow_ups(&mut history, &none, |_| wrote(1, 0)).len(), 2);
    history.begin(&Trigger::Period);
    assert_eq!(follow_ups(&mut history, &none, |_| wrote(1, 0)).len(), 0);
    history.begin(&Trigger::Edited("spec"));
    assert_eq!(follow_ups(&mut history, &none, |_| wrote(1, 0)).len(), 2);
}

#[test]
fn tasks_that_take_turns_are_damped_too() {
    let turn = |run: u32| wrote(run % 2, (run % 2).into());
    assert_eq!(follow_ups(&mut History::default(), &Caveats::default(), turn).len(), 9);
}

#[test]
fn progress_goes_on_ever_more_slowly_up_to_a_limit() {
    let delays = follow_ups(&mut History::default(), &Caveats::default(), |run| wrote(1, run.into()));
    assert_eq!((delays.len(), delays[2], delays[48]), (49, Duration::ZERO, Duration::from_millis(4600)));
}

#[test]
fn a_new_state_from_something_random_is_no_progress() {
    let random = Caveats::default();
    random.note_volatile_read();
    assert_eq!(follow_ups(&mut History::default(), &random, |run| wrote(1, run.into())).len(), 2);
}

#[test]
fn only_the_watch_can_have_an_unrepeatable_run_followed_up() {
    let caveats = Caveats::default();
    caveats.note_unrepeatable("sent a mail");
    let after = |report: &Report, requeue_on_change| {
        judge(&mut History::default(), report, &caveats, Policy { requeue_on_change, ..POLICY }, Instant::now())
    };
    assert!(
        matches!(after(&wrote(1, 0), None), (Outcome::Unchecked(why), Next::Rest(PERIOD)) if why.ends_with("sent a mail"))
    );
    assert_eq!(after(&Report::default(), None), (Outcome::Unchanged, Next::Rest(PERIOD)));
    assert!(matches!(after(&wrote(1, 0), Some(true)), (Outcome::Changed(_), Next::Settle(Duration::ZERO))));
}

#[test]
fn the_same_repair_over_and_over_backs_off_until_the_other_side_gives_up() {
    let (mut history, none, mut now) = (History::default(), Caveats::default(), Instant::now());
    let (drift, mut pauses) = (Trigger::Object(OBJECT.to_owned()), Vec::new());
    for round in 1..=20 {
        history.begin(&drift);
        let (outcome, _) = judge(&mut history, &wrote(1, 0), &none, POLICY, now);
        assert_eq!(matches!(outcome, Outcome::Contested(_)), round >= 5, "round {round}");
        assert_eq!(history.postponement(&Trigger::Object("Secret a/b".to_owned()), now), None);
        pauses.push(history.postponement(&drift, now).unwrap_or_default());
        now += pauses[round - 1];
    }
    assert_eq!([3, 4, 5, 19].map(|round| pauses[round].as_millis()), [0, 250, 500, 60_000]);
    history.begin(&Trigger::Settle);
    assert_eq!(judge(&mut history, &Report::default(), &none, POLICY, now + FIGHT_WINDOW).0, Outcome::Unchanged);
}

#[test]
fn answering_each_edit_with_another_value_is_a_fight_sooner_if_that_is_random() {
    let rounds_until_named = |caveats: &Caveats| {
        let mut history = History::default();
        (1..100).find(|round| {
            history.begin(&Trigger::Object(OBJECT.to_owned()));
            matches!(judge(&mut history, &wrote(1, *round), caveats, POLICY, Instant::now()).0, Outcome::Contested(_))
        })
    };
    let random = Caveats::default();
    random.note_volatile_read();
    assert_eq!([&Caveats::default(), &random].map(rounds_until_named), [Some(50), Some(5)]);
}

#[test]
fn retries_double_to_five_minutes_and_an_edit_resets_them() {
    let (mut history, now) = (History::default(), Instant::now());
    let delays: Vec<Next> = (0..100).map(|_| history.failed(0.0, now)).collect();
    assert_eq!([0, 1, 99].map(|run| delays[run]), [250, 500, 300_000].map(Duration::from_millis).map(Next::Retry));
    history.begin(&Trigger::Edited("spec"));
    assert_eq!(history.failed(1.0, now), Next::Retry(Duration::from_millis(200)));
}

#[test]
fn a_request_outranks_a_change_and_the_period() {
    let delay = Duration::from_secs(6000);
    let report = Report { requeue_after: Some(delay), ..wrote(1, 0) };
    assert_eq!(
        judge(&mut History::default(), &report, &Caveats::default(), POLICY, Instant::now()).1,
        Next::Requested(delay)
    );
}

#[test]
fn a_change_is_not_checked_when_the_watch_says_so() {
    let policy = Policy { requeue_on_change: Some(false), ..POLICY };
    assert_eq!(
        judge(&mut History::default(), &wrote(1, 0), &Caveats::default(), policy, Instant::now()).1,
        Next::Rest(PERIOD)
    );
}
