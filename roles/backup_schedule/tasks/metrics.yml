- name: Publish the schedule's metrics
  include_role:
    name: backup_metrics
  vars:
    metrics_resource: "{{ schedule_resource }}"
    metrics_values: "{{ metrics_of_schedule }}"
    metrics_status: "{{ schedule_finished[0].status | default({}) }}"
    metrics_last_good: "{{ schedule_good[0].status | default({}) }}"
    schedule_since: "{{ metrics_last_good.completionTime | default(schedule_resource.metadata.creationTimestamp) }}"
    # A schedule that cannot be read has been due ever since.
    metrics_due: >-
      {{ '' if schedule_spec.suspend | default(false)
         else schedule_since if schedule_due is not defined
         else (schedule_spec.schedule
               | understudy.backup.cron(schedule_spec.timeZone | default('UTC'), schedule_since, schedule_since)).next }}
