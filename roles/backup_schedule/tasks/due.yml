# Of the runs that have fallen due, only the latest can still be taken.

# The name follows from the time, so a run that is repeated finds its own Backup and makes no second one.
- name: Name the Backup
  set_fact:
    schedule_backup: "{{ schedule_name }}-{{ (schedule_due.latest | to_datetime(schedule_time_format)).strftime('%Y%m%d-%H%M%S') }}"

- name: See what stands in its way
  vars:
    schedule_delay: >-
      {{ (schedule_now | to_datetime(schedule_time_format)
          - schedule_due.latest | to_datetime(schedule_time_format)).total_seconds() }}
  set_fact:
    schedule_outcome: >-
      {{ 'Exists' if schedule_backup in schedule_all | map(attribute='metadata.name')
         else 'Suspended' if schedule_spec.suspend | default(false)
         else 'Overlap' if schedule_active
         else 'TooLate' if schedule_delay | float > schedule_spec.startingDeadlineSeconds | default(schedule_delay | float)
         else 'Create' }}

# Not owned: deleting a schedule must not delete its backups.
- name: Create the Backup
  kubernetes.core.k8s:
    owned: false
    definition:
      apiVersion: understudy.dev/v1
      kind: Backup
      metadata:
        name: "{{ schedule_backup }}"
        namespace: "{{ schedule_namespace }}"
        labels:
          understudy.dev/schedule: "{{ schedule_name }}"
      spec: "{{ schedule_spec.template }}"
  when: schedule_outcome == 'Create'

- name: Record the run, and those that were missed
  vars:
    schedule_missed: >-
      {{ 0 if schedule_outcome == 'Suspended' else schedule_due['count'] - (1 if schedule_outcome in ['Create', 'Exists'] else 0) }}
    schedule_condition: >-
      {{ {'status': false, 'reason': 'OnTime', 'message': 'The latest run was not missed'} if schedule_missed | int == 0
         else {'status': true, 'reason': 'Overlap',
               'message': 'The run of ' ~ schedule_due.latest ~ ' was missed: ' ~ schedule_active[0] ~ ' had not finished'}
           if schedule_outcome == 'Overlap'
         else {'status': true, 'reason': 'TooLate',
               'message': schedule_missed ~ ' of the runs up to ' ~ schedule_due.latest ~ ' could not be started in time'} }}
  operator_sdk.util.k8s_status:
    api_version: "{{ schedule_resource.apiVersion }}"
    kind: "{{ schedule_resource.kind }}"
    namespace: "{{ schedule_namespace }}"
    name: "{{ schedule_name }}"
    status: >-
      {{ {'lastScheduleTime': schedule_due.latest,
          'missedRuns': schedule_status.missedRuns | default(0) + schedule_missed | int} }}
    conditions:
      - "{{ schedule_condition | combine({'type': 'Missed'}) }}"
