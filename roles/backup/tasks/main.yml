- name: Take the backup
  include_role:
    name: backup_job
  vars:
    job_owner: "{{ backup_resource }}"
    job_spec: "{{ backup_spec }}"
    job_action: backup
    job_store: "{{ backup_store }}"
    job_parts: "{{ backup_spec.source }}"
    job_steps: "{{ ['store'] | product(backup_kinds) | map('join', ' ') + ['commit'] }}"
    job_plan:
      recipients: "{{ backup_spec.encryption.recipients | default([]) }}"
      rehearse: "{{ backup_spec.verify | default('checksum') == 'restore' }}"

- name: Publish the result
  include_role:
    name: backup_metrics
  vars:
    metrics_resource: "{{ backup_resource }}"
    metrics_labels:
      schedule: "{{ backup_resource.metadata.labels['understudy.dev/schedule'] | default('') }}"
    metrics_values: "{{ metrics_of_backup }}"
    metrics_status: "{{ job_status }}"
  when: job_status.completionTime is defined

- name: Delete the stored data, if the policy says so
  include_role:
    name: backup_job
    tasks_from: delete_data
  vars:
    job_owner: "{{ backup_resource }}"
    job_spec: "{{ backup_spec }}"
    job_action: delete
    job_store: "{{ backup_store }}"
    job_parts: {}
    job_steps: [delete]
  when:
    - backup_resource.metadata.deletionTimestamp is defined
    - backup_spec.deletionPolicy | default('Retain') == 'Delete'
    - job_status.startTime is defined
    - job_status.phase in ['Succeeded', 'Failed']
