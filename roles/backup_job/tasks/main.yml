# Takes a Backup or a Restore through its phases. A run picks up at the phase that the status records, and no phase is
# entered twice, so neither a restart nor a resync repeats any work.
#
#   Pending -> Preparing -> Running -> Finishing -> Succeeded or Failed

- name: Read the status
  set_fact:
    job_status: "{{ {'phase': 'Pending'} | combine(job_owner.status | default({})) }}"

- name: Carry on from there
  when: job_status.phase not in ['Succeeded', 'Failed']
  block:
    - name: Wait for a turn
      include_tasks: pending.yml
      when: job_status.phase == 'Pending'

    - name: Start the Job
      include_tasks: preparing.yml
      when: job_status.phase == 'Preparing'

    - name: Follow the Job
      include_tasks: running.yml
      when: job_status.phase == 'Running'

    - name: Tidy up
      include_tasks: finishing.yml
      when: job_status.phase == 'Finishing'

  rescue:
    - name: Keep the error
      set_fact:
        job_error: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('failed') }}"

    - name: Show the error on the resource
      operator_sdk.util.k8s_status:
        api_version: "{{ job_owner.apiVersion }}"
        kind: "{{ job_owner.kind }}"
        namespace: "{{ job_namespace }}"
        name: "{{ job_owner.metadata.name }}"
        conditions:
          - {type: Ready, status: "False", reason: Retrying, message: "{{ job_error }}"}

    - name: Fail the run, so that it is retried
      fail:
        msg: "{{ job_error }}"
