# A restore has its namespace to itself: it waits for running backups, and backups and other restores wait for it.

- name: Look for a restore
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ job_namespace }}"
    name: "{{ job_lock_name }}"
  register: job_locks

- name: Look for running backups
  kubernetes.core.k8s_info:
    api_version: batch/v1
    kind: Job
    namespace: "{{ job_namespace }}"
    label_selectors: [understudy.dev/action=backup]
  register: job_backups
  when: job_action == 'restore'

- name: Decide whether to start
  vars:
    job_holders: "{{ job_locks.resources | map(attribute='data') | rejectattr('uid', 'eq', job_owner.metadata.uid) }}"
  set_fact:
    job_reason_to_fail: >-
      {{ 'It was deleted before it began' if job_is_cancelled
         else job_refusal or ('' if job_image else 'Neither UNDERSTUDY_IMAGE nor spec.job.image names an image') }}
    job_in_the_way: >-
      {{ [job_awaited] | select + job_holders | map(attribute='holder')
         + job_backups.resources | default([]) | map(attribute='metadata.name') }}

- name: Refuse
  include_tasks: record.yml
  vars:
    job_news: {phase: Finishing, reason: Refused, message: "{{ job_reason_to_fail }}"}
  when: job_reason_to_fail | length > 0

- name: Wait
  when: job_status.phase == 'Pending' and job_in_the_way | length > 0
  block:
    - name: Say for what
      include_tasks: record.yml
      vars:
        job_news: {phase: Pending, reason: Waiting, message: "Waiting for {{ job_in_the_way | join(', ') }}"}

    - name: Look again soon
      operator_sdk.util.requeue_after:
        time: 2s

- name: Begin
  when: job_status.phase == 'Pending' and job_in_the_way | length == 0
  block:
    # Being immutable, it can be made but not taken over. The loser of a race fails here, and waits on its next run.
    - name: Take the namespace
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: "{{ job_lock_name }}"
            namespace: "{{ job_namespace }}"
          immutable: true
          data:
            holder: "{{ job_owner.kind }} {{ job_owner.metadata.name }}"
            uid: "{{ job_owner.metadata.uid }}"
      when: job_action == 'restore'

    - name: Note the start
      include_tasks: record.yml
      vars:
        job_news:
          phase: Preparing
          reason: Preparing
          message: Running the hooks
          location: "{{ job_store.url }}"
          startTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
