- name: Look at the Job
  import_tasks: observe.yml

- name: Remove it
  import_tasks: remove_job.yml

# A Pod on a lost node is never seen to end, so one that is past its time to stop is not waited for.
- name: Find Pods that may still be at work
  set_fact:
    job_live_pods: >-
      {{ job_pods | rejectattr('status.phase', 'in', ['Succeeded', 'Failed'])
         | map(attribute='metadata.deletionTimestamp', default='9999')
         | select('gt', now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ')) }}

- name: Stop them
  when: job_live_pods | length > 0
  block:
    - name: Delete the Pod, in case the Job has orphaned it
      kubernetes.core.k8s:
        state: absent
        kind: Pod
        namespace: "{{ job_namespace }}"
        label_selectors: ["understudy.dev/job={{ job_name }}"]

    - name: Look again soon
      operator_sdk.util.requeue_after:
        time: 1s

- name: Finish
  when: job_live_pods | length == 0
  block:
    - name: Run the hooks' tasks after, in reverse order
      include_tasks: after_hook.yml
      loop: "{{ job_spec.hooks | default([]) | reverse if job_status.startTime is defined else [] }}"
      loop_control:
        loop_var: job_hook

    - name: Free the namespace
      import_tasks: unlock.yml
      when: job_action == 'restore'

    - name: Note the result, for good
      include_tasks: record.yml
      vars:
        job_news:
          phase: "{{ 'Succeeded' if job_status.reason == 'Succeeded' else 'Failed' }}"
          completionTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
