- name: Find the Backup
  kubernetes.core.k8s_info:
    api_version: understudy.dev/v1
    kind: Backup
    namespace: "{{ restore_resource.metadata.namespace }}"
    name: "{{ restore_spec['from'].backup }}"
  register: restore_found
  when: restore_spec['from'].backup is defined

- name: Restore
  include_role:
    name: backup_job
  vars:
    job_owner: "{{ restore_resource }}"
    job_spec: "{{ restore_spec }}"
    job_action: restore
    job_store: >-
      {{ restore_spec['from'].location if restore_spec['from'].location is defined
         else restore_backup.spec.destination | combine({'url': restore_backup.status.location}) }}
    job_parts: "{{ restore_spec.target }}"
    # The whole source and every target are checked before any target is touched.
    job_steps: "{{ ['verify'] + ['inspect', 'restore'] | product(restore_kinds) | map('join', ' ') }}"
    job_plan: >-
      {{ {'overwrite': restore_spec.overwrite | default(false), 'checksum': restore_backup.status.checksum | default(none)} }}
    job_refusal: >-
      {% if restore_spec['from'].backup is not defined %}
      {%- elif not restore_backup %}There is no Backup {{ restore_spec['from'].backup }}
      {%- elif restore_backup.metadata.deletionTimestamp is defined %}The Backup is being deleted
      {%- elif restore_backup_phase == 'Failed' %}The Backup failed, and cannot be restored
      {%- endif %}
    job_awaited: >-
      {{ 'the Backup ' ~ restore_backup.metadata.name if restore_backup and restore_backup_phase != 'Succeeded' else '' }}
