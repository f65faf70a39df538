- name: keeps the newest good backups, also when it is deleted itself
  given:
    - &first
      apiVersion: understudy.dev/v1
      kind: Backup
      metadata: {name: yearly-1, labels: {understudy.dev/schedule: yearly}}
      spec: &template
        source: {files: {claim: uploads}}
        destination: {url: "claim://backups"}
      status: {phase: Succeeded, message: Done, completionTime: "2020-01-01T00:00:00Z"}
    - <<: *first
      metadata: {name: yearly-2, labels: {understudy.dev/schedule: yearly}}
  resource:
    apiVersion: understudy.dev/v1
    kind: BackupSchedule
    metadata: {name: yearly}
    spec:
      schedule: "@yearly"
      suspend: true
      template: *template
  expect:
    conditions:
      Ready: {status: true, reason: Suspended}
    status: {lastSuccessfulBackup: yearly-2}
    objects:
      - {apiVersion: understudy.dev/v1, kind: Backup, metadata: {name: yearly-1}}
  steps:
    - patch:
        spec: {retention: {keepLast: 1}}
      expect:
        absent:
          - {apiVersion: understudy.dev/v1, kind: Backup, metadata: {name: yearly-1}}
  afterDeletion:
    objects:
      - {apiVersion: understudy.dev/v1, kind: Backup, metadata: {name: yearly-2}}
