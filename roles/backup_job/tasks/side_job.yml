# Starts and follows a Job that tidies up after the main one. Sets `job_ending`, which is empty while it is at work.
# No Job can be made in a namespace that is being deleted, and that is an ending too.

- name: Look at the Job
  import_tasks: observe.yml

- name: See whether the Job has ended
  set_fact:
    job_ending: "{{ job_endings | selectattr('holds') | first | default({}) if job_object else {} }}"

# While a deletion is in the foreground, the garbage collector would remove the Job as soon as it was made.
- name: Start the Job
  when:
    - not job_object and job_may_start | default(true)
    - "'foregroundDeletion' not in job_owner.metadata.finalizers | default([])"
  block:
    - name: See who chooses its user
      import_tasks: platform.yml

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

- name: Look again later
  operator_sdk.util.requeue_after:
    time: "{{ job_poll_time if job_object else '1s' }}"
  when: job_ending | length == 0
