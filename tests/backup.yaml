# The logic of the role `backup`. Nothing runs in Pods here, so a step says how the Job's Pod ended.

- name: stops the application, records the Job's result, and starts it again
  simulate: false
  given:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec:
        replicas: 2
        selector: {matchLabels: {app: shop}}
        template:
          metadata: {labels: {app: shop}}
          spec: {containers: [{name: shop, image: shop}]}
  resource: &backup
    apiVersion: understudy.dev/v1
    kind: Backup
    metadata: {name: now}
    spec:
      source: {files: {claim: uploads}}
      destination: {url: "claim://backups"}
      hooks: [{name: scale, with: {name: shop}}]
      job: {image: understudy}
  expect:
    status: {phase: Running}
    conditions: {Reconciling: true, Finished: false}
    objects:
      - {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}}
      - {apiVersion: batch/v1, kind: Job, metadata: {finalizers: [understudy.dev/hold]}}
  steps:
    - patch:
        apiVersion: v1
        kind: Pod
        metadata: {labels: {understudy.dev/action: backup}}
        status:
          phase: Succeeded
          containerStatuses:
            - name: commit
              state:
                terminated: {exitCode: 0, message: '{"checksum": "abc", "size": 42}'}
      expect:
        status: {phase: Succeeded, checksum: abc, size: 42}
        conditions: {Ready: true, Finished: true}
        objects:
          - {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}}
        absent:
          - {apiVersion: batch/v1, kind: Job}

- name: does not take a Pod that merely ended for a backup
  resource:
    <<: *backup
    spec:
      source: {files: {claim: uploads}}
      destination: {url: "claim://backups"}
      job: {image: understudy}
  expect:
    status: {phase: Failed}
    conditions:
      Ready: {status: false, reason: WorkerLost}
      Stalled: true
