//! The rules of conditions, over every short sequence of states.

use super::*;
use crate::cluster::health::Trouble;
use crate::yaml;

fn finished(outcome: Outcome) -> Phase {
    let recap = Some(crate::executor::Recap::default());
    Phase::Finished(Verdict { generation: 2, outcome, finalizing: false, recap, completion: Timestamp::UNIX_EPOCH })
}

fn standing<'a>(phase: &'a Phase, health: &'a Health) -> Standing<'a> {
    Standing { phase, health, roles_own: &[], legacy_running: false, dialect: Dialect::Full, now: Timestamp::now() }
}

fn holds(status: &Value, kind: &str) -> bool {
    find(status, kind).is_some_and(|condition| condition["status"] == "True")
}

#[test]
fn any_state_after_any_other_is_consistent_and_written_once() {
    let text = || "text".to_owned();
    let outcomes = [Outcome::Unchanged, Outcome::Changed(text()), Outcome::Failed(text()), Outcome::CannotRun(text())];
    let phases: Vec<Phase> =
        outcomes.into_iter().map(finished).chain([Phase::Started(2), Phase::Abandoned(2)]).collect();
    let healths = [Ok(()), Err(Trouble::progressing("slow")), Err(Trouble::failed(text()))];
    let states: Vec<Standing<'_>> =
        phases.iter().flat_map(|phase| healths.iter().map(|it| standing(phase, it))).collect();
    for (first, second) in states.iter().flat_map(|first| states.iter().map(move |second| (first, second))) {
        let before = first.revise(&Value::Null).unwrap();
        let status = second.revise(&before).unwrap_or(before);
        let verdicts = ["Ready", "Reconciling", "Stalled"].iter().filter(|kind| holds(&status, kind)).count();
        assert_eq!(verdicts, 1, "{status}");
        assert!(!(holds(&status, "Successful") && holds(&status, "Failure")), "{status}");
        assert!(!holds(&status, "Ready") || holds(&status, "Successful"), "{status}");
        assert_eq!(second.revise(&status), None);
    }
}

#[test]
fn a_condition_of_the_role_is_copied_whole_and_not_contradicted() {
    let status =
        yaml::parse("conditions: [{type: Ready, status: 'True', reason: Mine, lastHeartbeatTime: x}]").unwrap();
    let revised = standing(&Phase::Started(2), &Ok(())).revise(&status).unwrap();
    assert_eq!(find(&revised, "Ready"), find(&status, "Ready"));
    assert_eq!((find(&revised, "Reconciling"), revised.get("observedGeneration")), (None, None));
}

#[test]
fn a_transition_time_moves_only_with_the_status() {
    let (phase, slow) = (finished(Outcome::Unchanged), Err(Trouble::progressing("slow")));
    let first = Standing { now: Timestamp::UNIX_EPOCH, ..standing(&phase, &slow) }.revise(&Value::Null).unwrap();
    let second = standing(&phase, &Ok(())).revise(&first).unwrap();
    let successful = find(&second, "Successful").unwrap();
    assert_eq!(successful["lastTransitionTime"], "1970-01-01T00:00:00Z");
    assert_eq!(successful["ansibleResult"]["completion"], "1970-01-01T00:00:00+00:00");
    assert_ne!(find(&second, "Ready").unwrap()["lastTransitionTime"], "1970-01-01T00:00:00Z");
}

#[test]
fn a_status_is_not_written_again_for_any_field_that_its_schema_drops() {
    let phase = finished(Outcome::Unchanged);
    for field in ["reason", "message", "observedGeneration", "lastTransitionTime", "ansibleResult"] {
        let mut status = standing(&phase, &Ok(())).revise(&Value::Null).unwrap();
        let without =
            |condition: &Value| condition.as_map().unwrap().iter().filter(|(key, _)| **key != field).collect::<Map>();
        status = map! { "conditions" => status["conditions"].items().map(without).collect::<Value>() }.into();
        assert_eq!(standing(&phase, &Ok(())).revise(&status), None, "{field}");
    }
}

#[test]
fn a_kind_is_another_controllers_if_it_is_built_in_or_that_controller_reports_on_it() {
    let is_foreign = |api_version: &str, manager: &str| {
        let entry = format!("{{manager: {manager}, fieldsV1: {{'f:status': {{'f:observedGeneration': {{}}}}}}}}");
        has_another_controller(
            &yaml::parse(&format!("{{apiVersion: {api_version}, metadata: {{managedFields: [{entry}]}}}}")).unwrap(),
        )
    };
    assert!(is_foreign("apps/v1", "understudy") && is_foreign("cert-manager.io/v1", "cert-manager"));
    assert!(!is_foreign("example.com/v1", "understudy") && !is_foreign("example.com/v1", "ansible-operator"));
}
