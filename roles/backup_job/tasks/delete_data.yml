# Removes a deleted Backup's stored data, by one more Job. If that cannot be done the data stays, an Event says so, and
# the Backup goes all the same. So backups outlive their namespace, in which no Job can be made while it is deleted.

- name: Read the definition of Backups
  kubernetes.core.k8s_info:
    api_version: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    name: backups.understudy.dev
  register: job_definitions
  # A project's own operator may lack the right.
  failed_when: job_definitions is failed and 'forbidden' not in job_definitions.msg | lower

# Deleting the definition deletes every Backup. That is the removal of the operator, and not a wish to lose the data.
- name: Delete the data, unless the operator is being removed
  when: job_definitions.resources[0].metadata.deletionTimestamp is not defined
  block:
    - name: Look for a restore, which may be reading the data
      kubernetes.core.k8s_info:
        kind: ConfigMap
        namespace: "{{ job_namespace }}"
        name: "{{ job_lock_name }}"
      register: job_locks

    - name: Run the Job
      include_tasks: side_job.yml
      vars:
        job_may_start: "{{ not job_locks.resources }}"

    - name: Say that the data stays
      include_tasks: warn.yml
      vars:
        job_event: {reason: DataNotDeleted, message: "{{ job_store.url }} is still there: {{ job_ending.message }}"}
      when: job_ending.reason | default('Succeeded') != 'Succeeded'

    - name: Remove the Job
      import_tasks: remove_job.yml
      when: job_ending | length > 0
