apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: understudy-backup
spec:
  groups:
    - name: understudy-backup
      rules:
        - alert: BackupScheduleFailing
          expr: understudy_backup_schedule_succeeded == 0
          labels: {severity: warning}
          annotations:
            summary: The latest backup of the schedule {{ $labels.namespace }}/{{ $labels.name }} failed.
        # A Job may take six hours by default.
        - alert: BackupScheduleOverdue
          expr: time() - understudy_backup_schedule_due_timestamp_seconds > 7 * 3600
          labels: {severity: critical}
          annotations:
            summary: The schedule {{ $labels.namespace }}/{{ $labels.name }} is more than 7 hours late with a good backup.
        - alert: BackupScheduleEmpty
          expr: understudy_backup_schedule_empty_parts > min_over_time(understudy_backup_schedule_empty_parts[8d])
          labels: {severity: warning}
          annotations:
            summary: A source of the schedule {{ $labels.namespace }}/{{ $labels.name }} had data, and now has none.
        - alert: BackupFailed
          expr: understudy_backup_succeeded{schedule=""} == 0
          labels: {severity: warning}
          annotations:
            summary: The Backup {{ $labels.namespace }}/{{ $labels.name }} failed.
        - alert: RestoreLeftTargetsChanged
          expr: understudy_restore_partly_restored == 1
          labels: {severity: critical}
          annotations:
            summary: The Restore {{ $labels.namespace }}/{{ $labels.name }} failed midway, and its application stays stopped.
        - alert: BackupOperatorDown
          expr: absent(up{job="understudy-backup-metrics"} == 1)
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The backup operator is not running, so no backups are taken.
