# Runs one hook's tasks after. An error goes into `job_hook_errors`, for which the run is repeated until the hook holds.
# Two errors would never pass, and go into `job_hook_notes`: a hook that cannot be loaded, and one that fails just as its
# tasks before did.

- name: Run one hook
  block:
    - name: Load the hook's tasks after
      include_role:
        name: "hook_{{ job_hook.name }}"
        tasks_from: after
      vars:
        hook_owner: "{{ job_owner }}"
        hook_with: "{{ job_hook['with'] | default({}) }}"
        hook_targets: "{{ job_targets }}"
        hook_succeeded: "{{ job_status.reason == 'Succeeded' }}"

  rescue:
    - name: Keep the error
      vars:
        job_cause: "{{ ansible_failed_result.msg | default('failed') }}"
        job_text: "The hook {{ job_hook.name }} was not undone: {{ job_cause }}"
        job_is_lasting: >-
          {{ ansible_failed_task.name == "Load the hook's tasks after"
             or (job_status.reason == 'NotStarted' and job_status.message == ansible_failed_task.name ~ ': ' ~ job_cause) }}
      set_fact:
        job_hook_errors: "{{ job_hook_errors + ([] if job_is_lasting else [job_text]) }}"
        job_hook_notes: "{{ job_hook_notes + ([job_text] if job_is_lasting else []) }}"
