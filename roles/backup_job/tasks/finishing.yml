- name: Look at the Job
  import_tasks: observe.yml

- name: See what it has left
  include_tasks: assess.yml
  when: job_status.cleanup is not defined and job_status.reason not in ['Succeeded', 'Refused']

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
  vars:
    job_is_clean: "{{ not job_status.cleanup.steps | default([]) }}"
    job_is_partly_restored: "{{ job_status.partlyRestored | default(false) }}"
  block:
    - name: Clean up
      include_tasks: clean_up.yml
      vars:
        job_is_cleanup: true
      when: job_status.cleanup is defined

    # After a restore, the application may start only once its data is known to be whole.
    - name: Undo the hooks
      include_tasks: after_hooks.yml
      when:
        - job_status.startTime is defined
        - job_action == 'backup' or (job_is_clean and not job_is_partly_restored)

    - name: Conclude
      when: job_is_clean
      vars:
        job_last_words: >-
          {{ ([job_status.message] + job_hook_notes | default([])
              + (['The targets may be partly restored, so the hooks were not undone: restore again']
                 if job_is_partly_restored else [])) | join('. ') }}
      block:
        - name: Note whether the targets are whole
          include_tasks: note_partial.yml
          when: job_action == 'restore' and (job_is_partly_restored or job_status.reason == 'Succeeded')

        - name: Free the namespace
          import_tasks: unlock.yml
          when: job_action == 'restore'

        - name: Tell of a failure
          include_tasks: warn.yml
          vars:
            job_event: {reason: "{{ job_action | capitalize }}Failed", message: "{{ job_last_words }}"}
          when: job_status.reason != 'Succeeded' and (job_is_partly_restored or not job_is_cancelled)

        - name: Note the result, for good
          include_tasks: record.yml
          vars:
            job_news:
              phase: "{{ 'Succeeded' if job_status.reason == 'Succeeded' else 'Failed' }}"
              message: "{{ job_last_words }}"
              cleanup: null
              completionTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
