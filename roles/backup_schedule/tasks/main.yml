- name: Keep the schedule
  when: schedule_resource.metadata.deletionTimestamp is not defined
  block:
    - name: Read the clock
      set_fact:
        schedule_now: "{{ now(utc=true, fmt=schedule_time_format) }}"

    - name: List this schedule's Backups
      kubernetes.core.k8s_info:
        api_version: understudy.dev/v1
        kind: Backup
        namespace: "{{ schedule_namespace }}"
        label_selectors: ["understudy.dev/schedule={{ schedule_name }}"]
      register: schedule_found

    - name: Work out what is due
      set_fact:
        schedule_due: >-
          {{ schedule_spec.schedule | understudy.backup.cron(
               schedule_spec.timeZone | default('UTC'),
               schedule_status.lastScheduleTime | default(schedule_resource.metadata.creationTimestamp),
               schedule_now) }}

    - name: Take the backup that is due
      include_tasks: due.yml
      when: schedule_due['count'] > 0

    - name: Delete what is not to be kept
      import_tasks: retention.yml

    - name: Report
      vars:
        schedule_last: "{{ schedule_finished[0] | default({}) }}"
        schedule_is_failing: "{{ schedule_last.status.phase | default('') == 'Failed' }}"
      operator_sdk.util.k8s_status:
        api_version: "{{ schedule_resource.apiVersion }}"
        kind: "{{ schedule_resource.kind }}"
        namespace: "{{ schedule_namespace }}"
        name: "{{ schedule_name }}"
        status: >-
          {{ {'observedGeneration': schedule_resource.metadata.generation,
              'nextScheduleTime': schedule_due.next,
              'lastSuccessfulBackup': schedule_good[0].metadata.name | default(omit),
              'lastSuccessTime': schedule_good[0].status.completionTime | default(omit)} }}
        conditions:
          - type: Ready
            status: "{{ not schedule_is_failing }}"
            reason: "{{ 'BackupFailed' if schedule_is_failing else 'Suspended' if schedule_spec.suspend | default(false) else 'Scheduled' }}"
            message: "{{ schedule_last.metadata.name ~ ': ' ~ schedule_last.status.message if schedule_last else 'No backup has finished yet' }}"

    # The Backups are not this resource's dependents, so their ends have to be looked for.
    - name: Come back when the next is due
      vars:
        schedule_wait: "{{ (schedule_due.next | to_datetime(schedule_time_format) - now(utc=true)).total_seconds() }}"
        schedule_longest: "{{ 5 if schedule_active or schedule_due['count'] > 0 else 3600 }}"
      operator_sdk.util.requeue_after:
        time: "{{ ([0, [schedule_wait | float, schedule_longest | int] | min] | max * 1000) | int + 1 }}ms"

  rescue:
    - name: Keep the error
      set_fact:
        schedule_error: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('failed') }}"

    - name: Show the error on the resource
      operator_sdk.util.k8s_status:
        api_version: "{{ schedule_resource.apiVersion }}"
        kind: "{{ schedule_resource.kind }}"
        namespace: "{{ schedule_namespace }}"
        name: "{{ schedule_name }}"
        conditions:
          - {type: Ready, status: "False", reason: Retrying, message: "{{ schedule_error }}"}

    - name: Fail the run, so that it is retried
      fail:
        msg: "{{ schedule_error }}"

  always:
    - name: Publish the results
      include_tasks: metrics.yml
      when: schedule_found.resources is defined

- name: Remove the metrics
  include_tasks: metrics.yml
  vars:
    schedule_found: {resources: []}
  when: schedule_resource.metadata.deletionTimestamp is defined
