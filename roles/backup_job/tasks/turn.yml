# A restore has its namespace to itself: it waits for running backups, and backups and other restores wait for it.
# Sets `job_in_the_way`, and asks for another run if that names anything.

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

- name: See what is in the way
  vars:
    job_holders: "{{ job_locks.resources | map(attribute='data') | rejectattr('uid', 'eq', job_owner.metadata.uid) }}"
  set_fact:
    job_in_the_way: >-
      {{ [job_awaited] | select + job_holders | map(attribute='holder')
         + job_backups.resources | default([]) | map(attribute='metadata.name') }}

- name: Wait
  when: job_in_the_way | length > 0
  block:
    - name: Say for what
      include_tasks: record.yml
      vars:
        job_news:
          phase: "{{ job_status.phase }}"
          reason: Waiting
          message: "Waiting for {{ job_in_the_way | join(', ') }}"

    - name: Look again soon
      operator_sdk.util.requeue_after:
        time: 2s
