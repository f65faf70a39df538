# Removes a deleted Backup's stored data, by one more Job. If that cannot be done the data stays, an Event says so, and
# the Backup goes all the same. No Job can be made in a namespace that is being deleted, so its backups outlive it.

- name: Look at the Job
  import_tasks: observe.yml

- name: Look for a restore, which may be reading the data
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ job_namespace }}"
    name: "{{ job_lock_name }}"
  register: job_locks

- name: See whether the Job has ended
  set_fact:
    job_ending: "{{ job_endings | selectattr('holds') | first | default({}) if job_object else {} }}"

# While a deletion is in the foreground, the garbage collector would remove the Job as soon as it was made.
- name: Start the Job
  when:
    - not job_object and not job_locks.resources
    - "'foregroundDeletion' not in job_owner.metadata.finalizers"
  block:
    - name: Create the Job
      kubernetes.core.k8s:
        template: job.yaml.j2
  rescue:
    - name: Give up, unless the error may pass
      fail:
        msg: "{{ ansible_failed_result.msg }}"
      when: ansible_failed_result.reason | default('') not in ['Forbidden', 'Not Found', 'Unprocessable Entity']

    - name: Note why
      set_fact:
        job_ending: {reason: NotStarted, message: "{{ ansible_failed_result.msg }}"}

- name: Keep the finalizer meanwhile
  operator_sdk.util.requeue_after:
    time: "{{ job_poll_time if job_object else '1s' }}"
  when: job_ending | length == 0

- name: Say that the data stays
  operator_sdk.util.k8s_event:
    namespace: "{{ job_namespace }}"
    name: "{{ job_name }}"
    type: Warning
    reason: DataNotDeleted
    message: "{{ job_store.url }} is still there: {{ job_ending.message | truncate(400) }}"
    involvedObject:
      apiVersion: "{{ job_owner.apiVersion }}"
      kind: "{{ job_owner.kind }}"
      namespace: "{{ job_namespace }}"
      name: "{{ job_owner.metadata.name }}"
  when: job_ending.reason | default('Succeeded') != 'Succeeded'
  # A namespace that is being deleted takes no Events either.
  failed_when: false

- name: Remove the Job
  import_tasks: remove_job.yml
  when: job_ending | length > 0
