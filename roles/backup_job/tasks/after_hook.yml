# An application must not be left stopped, so a hook that fails is tried again. Two cases would never end that way, and
# there the error goes into the status instead: a resource that is being deleted, and one whose hooks did not start.

- name: Run one hook
  block:
    - name: Run the hook's tasks after
      include_role:
        name: "hook_{{ job_hook.name }}"
        tasks_from: after
      vars:
        hook_owner: "{{ job_owner }}"
        hook_with: "{{ job_hook['with'] | default({}) }}"

  rescue:
    - name: Undo the hook
      fail:
        msg: "{{ job_hook.name }}: {{ ansible_failed_result.msg | default('failed') }}"
      when: not job_is_cancelled and job_status.reason != 'NotStarted'

    - name: Note that it was not undone
      include_tasks: record.yml
      vars:
        job_news:
          message: >-
            {{ job_status.message }}. The hook {{ job_hook.name }} was not undone:
            {{ ansible_failed_result.msg | default('failed') }}
