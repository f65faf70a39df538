# The uid keeps apart two Backups that had the same name, in this cluster or another.
backup_location: >-
  {{ backup_spec.destination.url.rstrip('/') }}/{{ backup_resource.metadata.namespace }}/{{
     backup_resource.metadata.name }}-{{ backup_resource.metadata.uid[:8] }}
backup_store: "{{ backup_spec.destination | combine({'url': backup_location}) }}"
backup_kinds: "{{ ['postgres', 'mysql', 'files', 'command', 'objects'] | select('in', backup_spec.source) }}"
