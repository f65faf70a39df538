- name: has the namespace to itself until it is deleted
  simulate: false
  given:
    - apiVersion: understudy.dev/v1
      kind: Backup
      metadata: {name: good}
      spec:
        source: {files: {claim: uploads}}
        destination: {url: "claim://backups"}
      status: {phase: Succeeded, location: "claim://backups/good", checksum: abc}
  resource: &restore
    apiVersion: understudy.dev/v1
    kind: Restore
    metadata: {name: undo}
    spec:
      from: {backup: good}
      target: {files: {claim: uploads}}
      job: {image: understudy}
  expect:
    status: {phase: Running, location: "claim://backups/good"}
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: understudy-restore}, data: {holder: Restore undo}}
      - {apiVersion: batch/v1, kind: Job, metadata: {labels: {understudy.dev/action: restore}}}
  afterDeletion:
    absent:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: understudy-restore}}
      - {apiVersion: batch/v1, kind: Job}

- name: refuses a Backup that does not exist
  resource: *restore
  expect:
    status: {phase: Failed, reason: Refused, message: There is no Backup good}
    absent:
      - {apiVersion: batch/v1, kind: Job}
