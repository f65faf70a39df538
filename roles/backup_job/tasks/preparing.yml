- name: Look for a Job that an interrupted run has made
  import_tasks: observe.yml

- name: Prepare
  block:
    - name: Check that it is still wanted
      fail:
        msg: "{{ 'It was deleted before it began' if job_is_cancelled else job_refusal }}"
      when: not job_object and (job_is_cancelled or job_refusal | length > 0)

    - name: Run the hooks' tasks before
      include_role:
        name: "hook_{{ job_hook.name }}"
        tasks_from: before
      vars:
        hook_owner: "{{ job_owner }}"
        hook_with: "{{ job_hook['with'] | default({}) }}"
      loop: "{{ [] if job_object else job_spec.hooks | default([]) }}"
      loop_control:
        loop_var: job_hook

    # Held, so that it is still there when its result is to be read, whoever deletes it.
    - name: Create the Job
      kubernetes.core.k8s:
        template: job.yaml.j2
        hold: true
      register: job_created
      until: job_created is succeeded
      retries: 3
      delay: 2
      when: not job_object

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
  when: job_status.phase == 'Preparing'
