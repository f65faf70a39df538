- name: keeps the nightly schedule
  resource: ../config/samples/understudy_v1_backupschedule.yaml
  expect:
    conditions:
      Ready: {status: true, reason: Scheduled}

- name: starts a Job for a backup
  # A simulated Job would end at once, with no backup to show for it.
  simulate: false
  resource:
    apiVersion: understudy.dev/v1
    kind: Backup
    metadata: {name: now}
    spec:
      source:
        files: {claim: uploads}
      destination: {url: "claim://backups"}
  expect:
    status: {phase: Running}
    objects:
      - apiVersion: batch/v1
        kind: Job
        metadata:
          labels: {understudy.dev/action: backup}
