# The backup operator: see docs/backup.md.
#
# The roles write every condition themselves. A run that starts a Job succeeds long before the backup does, so the
# conditions that the operator derives from runs would say the wrong thing.
- group: understudy.dev
  version: v1
  kind: Backup
  role: backup
  manageStatus: false
  finalizer:
    name: understudy.dev/backup
    role: backup

- group: understudy.dev
  version: v1
  kind: Restore
  role: restore
  manageStatus: false
  finalizer:
    name: understudy.dev/restore
    role: restore

- group: understudy.dev
  version: v1
  kind: BackupSchedule
  role: backup_schedule
  manageStatus: false
  # It only removes the schedule's metrics, which would otherwise go on raising alerts.
  finalizer:
    name: understudy.dev/backup-schedule
    role: backup_schedule
