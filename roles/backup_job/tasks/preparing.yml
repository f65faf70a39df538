- name: Look for a Job that an interrupted run has made
  import_tasks: observe.yml

- name: Prepare
  when: not job_object
  block:
    - name: Check that it can still be done
      fail:
        msg: "{{ job_reason_to_refuse }}"
      when: job_reason_to_refuse | length > 0

    - name: Run the hooks' tasks before
      include_role:
        name: "hook_{{ job_hook.name }}"
        tasks_from: before
      vars:
        hook_owner: "{{ job_owner }}"
        hook_with: "{{ job_hook['with'] | default({}) }}"
        hook_targets: "{{ job_targets }}"
      loop: "{{ job_spec.hooks | default([]) }}"
      loop_control:
        loop_var: job_hook

    - name: See whether another has started while the hooks ran
      include_tasks: turn.yml

    - name: See who chooses the Job's user
      import_tasks: platform.yml

    # Held, so that it is still there when its result is to be read, whoever deletes it.
    - name: Create the Job
      kubernetes.core.k8s:
        template: job.yaml.j2
        hold: true
      register: job_created
      until: job_created is succeeded
      retries: 3
      delay: 2
      when: job_in_the_way | length == 0

  rescue:
    - name: Give up
      include_tasks: record.yml
      vars:
        job_news:
          phase: Finishing
          reason: NotStarted
          message: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('failed') }}"

- name: Note that it runs
  include_tasks: record.yml
  vars:
    job_news: {phase: Running, reason: Starting, message: "The Job {{ job_name }} is starting"}
  when: job_status.phase == 'Preparing' and (job_object | length > 0 or job_in_the_way | length == 0)
