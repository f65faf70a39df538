apiVersion: understudy.dev/v1
kind: BackupSchedule
metadata:
  name: nightly
spec:
  schedule: 0 3 * * *
  retention: {keepLast: 7}
  template:
    source:
      files: {claim: uploads}
    destination: {url: "claim://backups"}
