# Objects come last, so that an application that they bring to life finds its data in place.
restore_kinds: "{{ ['postgres', 'mysql', 'files', 'objects'] | select('in', restore_spec.target) }}"
restore_backup: "{{ restore_found.resources[0] | default({}) }}"
restore_backup_phase: "{{ restore_backup.status.phase | default('Pending') }}"
