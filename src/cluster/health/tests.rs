//! One row for each rule of health.

use super::*;
use crate::yaml;

/// `apiVersion Kind`, the object, and the verdict.
const CASES: &[(&str, &str, &str)] = &[
    ("apps/v1 Deployment", "{metadata: {generation: 1}}", "Progressing: its controller has not seen the latest spec"),
    (
        "apps/v1 Deployment",
        "{status: {observedGeneration: 1, updatedReplicas: 1}}",
        "Progressing: 0 of 1 replicas are available",
    ),
    (
        "apps/v1 Deployment",
        "{status: {observedGeneration: 1, replicas: 2, updatedReplicas: 1, availableReplicas: 1}}",
        "Progressing: it has 2 replicas and needs 1",
    ),
    (
        "apps/v1 Deployment",
        "{status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}}",
        "Failed: ProgressDeadlineExceeded",
    ),
    ("apps/v1 Deployment", "{spec: {replicas: 0}, status: {observedGeneration: 1}}", "healthy"),
    (
        "apps/v1 StatefulSet",
        "{status: {observedGeneration: 1, readyReplicas: 1}}",
        "Progressing: 0 of 1 replicas are up to date",
    ),
    (
        "apps/v1 StatefulSet",
        "{spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {observedGeneration: 1, readyReplicas: 1}}",
        "healthy",
    ),
    (
        "apps/v1 DaemonSet",
        "{status: {observedGeneration: 1, desiredNumberScheduled: 2, updatedNumberScheduled: 2}}",
        "Progressing: 0 of 2 Pods are available",
    ),
    ("batch/v1 Job", "{status: {active: 1, failed: 2}}", "Progressing: 0 of 1 completions, 2 failed"),
    (
        "batch/v1 Job",
        "{status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}}",
        "Failed: DeadlineExceeded",
    ),
    ("batch/v1 Job", "{status: {conditions: [{type: Complete, status: 'True'}]}}", "healthy"),
    ("v1 Pod", "{status: {phase: Failed, reason: Evicted, message: no disk}}", "Failed: Evicted: no disk"),
    (
        "v1 Pod",
        "{status: {containerStatuses: [{name: web, state: {waiting: {reason: ErrImagePull}}}]}}",
        "Progressing: container web: ErrImagePull",
    ),
    (
        "v1 Pod",
        "{status: {startTime: '2001-01-01T00:00:00Z', containerStatuses: [{name: web, state: {waiting: {reason: ErrImagePull}}}]}}",
        "Failed: container web: ErrImagePull",
    ),
    (
        "v1 Pod",
        "{status: {containerStatuses: [{name: web, restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}}]}}",
        "Progressing: container web: CrashLoopBackOff",
    ),
    (
        "v1 Pod",
        "{status: {containerStatuses: [{name: web, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}]}}",
        "Failed: container web: CrashLoopBackOff",
    ),
    ("v1 Pod", "{status: {phase: Running}}", "Progressing: it is Running and not ready"),
    ("v1 PersistentVolumeClaim", "{status: {phase: Lost}}", "Failed: its volume is lost"),
    ("v1 Service", "{spec: {type: LoadBalancer}}", "Progressing: its load balancer has no address"),
    ("v1 Service", "{metadata: {deletionTimestamp: x}}", "Progressing: it is being deleted"),
    ("apiextensions.k8s.io/v1 CustomResourceDefinition", "{}", "Progressing: it is not established"),
    ("example.com/v1 Thing", "{status: [1]}", "healthy"),
    (
        "example.com/v1 Thing",
        "{status: {conditions: [{type: Ready, status: Unknown}]}}",
        "Progressing: Ready is Unknown",
    ),
    (
        "example.com/v1 Thing",
        "{status: {conditions: [{type: Stalled, status: 'True', message: no quota}]}}",
        "Failed: no quota",
    ),
];

fn kind(api_version_and_name: &str) -> Kind {
    let (api_version, name) = api_version_and_name.split_once(' ').unwrap();
    Kind {
        api_version: api_version.into(),
        name: name.into(),
        plural: String::new(),
        singular: String::new(),
        short_names: Vec::new(),
        categories: Vec::new(),
        namespaced: true,
        verbs: Vec::new(),
        subresources: Vec::new(),
    }
}

#[test]
fn each_kind_is_judged_by_its_own_rules() {
    for (name, object, expected) in CASES {
        let verdict = match of(&kind(name), &yaml::parse(object).unwrap()) {
            Ok(()) => "healthy".to_owned(),
            Err(trouble) => format!("{:?}: {}", trouble.severity_at(Timestamp::now()), trouble.message),
        };
        assert_eq!(verdict, *expected, "{name} {object}");
    }
}

#[test]
fn a_stuck_pod_fails_its_workload_and_an_ended_one_only_explains() {
    let pods = [
        "{metadata: {name: z}, status: {phase: Failed, containerStatuses: [{name: c, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}}",
        "{metadata: {name: a}, status: {initContainerStatuses: [{name: c, state: {waiting: {reason: InvalidImageName}}}]}}",
    ]
    .map(|pod| yaml::parse(pod).unwrap());
    let judged = |pods| with_pods(Trouble::progressing("0 of 1"), pods);
    assert_eq!(judged(&pods[..1]), Trouble::progressing("0 of 1; Pod z: container c exited with 137 (OOMKilled)"));
    assert_eq!(judged(&pods), Trouble::failed("0 of 1; Pod a: container c: InvalidImageName"));
}
