# An application must not be left stopped, so one hook that fails keeps no other from running.

- name: Start with no errors
  set_fact:
    job_hook_errors: []
    job_hook_notes: []

- name: Run the hooks' tasks after, in reverse order
  include_tasks: after_hook.yml
  loop: "{{ job_spec.hooks | default([]) | reverse }}"
  loop_control:
    loop_var: job_hook

- name: Undo the hooks
  fail:
    msg: "{{ job_hook_errors | join('. ') }}"
  when: job_hook_errors | length > 0
