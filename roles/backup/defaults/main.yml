# To take backups for a kind of your own, set these two when you include the role.

# The resource that the backup is for. Its status records how far the backup has come.
backup_resource: "{{ _understudy_dev_backup }}"
# What to do, in the form of a Backup's spec.
backup_spec: "{{ backup_resource.spec }}"
