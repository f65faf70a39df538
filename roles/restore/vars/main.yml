# What can be undone comes first. Objects come last, so that an application that they start finds its data in place.
restore_kinds: "{{ ['mysql', 'files', 'postgres', 'command', 'objects'] | select('in', restore_spec.target) }}"
# The ConfigMap understudy-restores has this key, with the uid as its value, for each restore that has run.
restore_key: "{{ (restore_resource.kind ~ '.' ~ restore_resource.metadata.name)[:253] }}"
restore_first_uid: "{{ restore_records.resources[0].data[restore_key] | default('') }}"
restore_backup: "{{ restore_found.resources[0] | default({}) }}"
restore_backup_phase: "{{ restore_backup.status.phase | default('Pending') }}"
restore_source: "{{ restore_backup.spec.source.files | default({}) }}"
restore_is_above_source: >-
  {{ 'path' in restore_source and 'files' in restore_spec.target and restore_spec.overwrite | default(false)
     and restore_source.claim == restore_spec.target.files.claim
     and restore_source.path.startswith(restore_spec.target.files.path ~ '/' if 'path' in restore_spec.target.files else '') }}
