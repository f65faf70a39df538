- name: Find the Backup
  kubernetes.core.k8s_info:
    api_version: understudy.dev/v1
    kind: Backup
    namespace: "{{ restore_resource.metadata.namespace }}"
    name: "{{ restore_spec['from'].backup }}"
  register: restore_found
  when: restore_spec['from'].backup is defined

- name: Read the namespace's record of restores
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ restore_resource.metadata.namespace }}"
    name: understudy-restores
  register: restore_records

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
    # A manifest of the first release does not say what was excluded.
    job_parts: >-
      {{ restore_spec.target | combine({'files': {'exclude': restore_backup.spec.source.files.exclude | default([])}}
                                       if 'files' in restore_spec.target else {}, recursive=true) }}
    # The whole source and every target are checked before any target is touched.
    job_steps: >-
      {{ ['verify'] + ['inspect', 'restore'] | product(restore_kinds) | map('join', ' ')
         + ['release'] | product(restore_kinds | select('in', ['mysql', 'files'])) | map('join', ' ') }}
    job_plan: >-
      {{ {'overwrite': restore_spec.overwrite | default(false), 'checksum': restore_backup.status.checksum | default(none)} }}
    job_refusal: >-
      {% if restore_first_uid not in ['', restore_resource.metadata.uid] -%}
      A {{ restore_resource.kind }} of this name has already run; to restore again, use a new name
      {%- elif restore_spec['from'].backup is not defined %}
      {%- elif not restore_backup %}There is no Backup {{ restore_spec['from'].backup }}
      {%- elif restore_backup.metadata.deletionTimestamp is defined %}The Backup is being deleted
      {%- elif restore_backup_phase == 'Failed' %}The Backup failed, and cannot be restored
      {%- elif restore_is_above_source | bool -%}
      The Backup holds only the folder {{ restore_source.path }}, and would replace more of the claim; set `target.files.path`
      {%- endif %}
    job_awaited: >-
      {{ 'the Backup ' ~ restore_backup.metadata.name if restore_backup and restore_backup_phase != 'Succeeded' else '' }}

# Not owned: it has to outlive the resource, which GitOps would apply again.
- name: Record that this name has run
  kubernetes.core.k8s:
    owned: false
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: understudy-restores, namespace: "{{ restore_resource.metadata.namespace }}"}
      data: "{{ {restore_key: restore_resource.metadata.uid} }}"
  when:
    - not restore_first_uid
    - job_status.phase not in ['Pending', 'Preparing'] and job_status.reason not in ['Refused', 'NotStarted']
  register: restore_recorded
  failed_when: restore_recorded is failed and 'being terminated' not in restore_recorded.msg

- name: Publish the result
  include_role:
    name: backup_metrics
  vars:
    metrics_resource: "{{ restore_resource }}"
    metrics_values: "{{ metrics_of_restore }}"
    metrics_status: "{{ job_status }}"
  when: job_status.completionTime is defined
