# Backups, with roles that are built into understudy. Their Jobs run this image, which must have it on its PATH.
- group: understudy.dev
  version: v1
  kind: Backup
  role: understudy.backup.backup
  manageStatus: false
  vars: {job_default_image: "__IMAGE__"}
  finalizer: {name: understudy.dev/backup, role: understudy.backup.backup}
- group: understudy.dev
  version: v1
  kind: Restore
  role: understudy.backup.restore
  manageStatus: false
  vars: {job_default_image: "__IMAGE__"}
  finalizer: {name: understudy.dev/restore, role: understudy.backup.restore}
- group: understudy.dev
  version: v1
  kind: BackupSchedule
  role: understudy.backup.backup_schedule
  manageStatus: false
  finalizer: {name: understudy.dev/backup-schedule, role: understudy.backup.backup_schedule}
