# The metrics of docs/backup-monitoring.md. `metrics_status` is that of a finished Backup or Restore, or empty.

metrics_time_format: "%Y-%m-%dT%H:%M:%S%z"
metrics_end: >-
  {{ (metrics_status.completionTime | to_datetime(metrics_time_format)).timestamp() if 'completionTime' in metrics_status else '' }}
metrics_duration: >-
  {{ metrics_end | float - (metrics_status.startTime | to_datetime(metrics_time_format)).timestamp()
     if 'startTime' in metrics_status else '' }}
metrics_result: "{{ (metrics_status.phase == 'Succeeded') | int if 'phase' in metrics_status else '' }}"

metrics_of_backup:
  - name: backup_succeeded
    description: 1 if the Backup succeeded, and 0 if it failed
    value: "{{ metrics_result }}"
  - name: backup_last_success_timestamp_seconds
    description: When the Backup succeeded
    value: "{{ metrics_end if metrics_status.phase == 'Succeeded' else '' }}"
  - name: backup_size_bytes
    description: The Backup's size as stored
    value: "{{ metrics_status.size | default('') }}"
  - name: backup_duration_seconds
    description: How long the Backup took, with its hooks
    value: "{{ metrics_duration }}"

metrics_of_restore:
  - name: restore_succeeded
    description: 1 if the Restore succeeded, and 0 if it failed
    value: "{{ metrics_result }}"
  - name: restore_partly_restored
    description: 1 if the Restore failed and may have left its targets changed
    value: "{{ metrics_status.partlyRestored | default(false) | int }}"

# These also take `metrics_last_good`, a status, and `metrics_due`, a time.
metrics_of_schedule:
  - name: backup_schedule_succeeded
    description: 1 if the schedule's latest Backup succeeded, and 0 if it failed
    value: "{{ metrics_result }}"
  - name: backup_schedule_last_success_timestamp_seconds
    description: When a Backup of the schedule last succeeded
    value: "{{ (metrics_last_good.completionTime | to_datetime(metrics_time_format)).timestamp() if metrics_last_good else '' }}"
  - name: backup_schedule_size_bytes
    description: The size of the schedule's latest good Backup
    value: "{{ metrics_last_good.size | default('') }}"
  - name: backup_schedule_empty_parts
    description: How many parts of the schedule's latest good Backup have no data
    value: "{{ metrics_last_good.emptyParts | default([]) | length if metrics_last_good else '' }}"
  - name: backup_schedule_duration_seconds
    description: How long the schedule's latest Backup took
    value: "{{ metrics_duration }}"
  - name: backup_schedule_due_timestamp_seconds
    description: When the first run after the last success is or was due
    value: "{{ (metrics_due | to_datetime(metrics_time_format)).timestamp() if metrics_due else '' }}"
