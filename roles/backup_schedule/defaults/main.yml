# To schedule backups for a kind of your own, set these two when you include the role.

# The resource that the schedule belongs to. Its status records when a backup was last due.
schedule_resource: "{{ _understudy_dev_backupschedule }}"
# What to do, in the form of a BackupSchedule's spec.
schedule_spec: "{{ schedule_resource.spec }}"
