# Only good backups count towards what is kept, and the newest of them is never a candidate. Whether a deleted Backup's
# data goes too is up to its own deletionPolicy.

- name: List the Restores
  kubernetes.core.k8s_info:
    api_version: understudy.dev/v1
    kind: Restore
    namespace: "{{ schedule_namespace }}"
  register: schedule_restores

- name: Delete expired Backups, but none that a Restore is waiting for
  vars:
    schedule_surplus: "{{ schedule_good[schedule_retention.keepLast:] if schedule_retention.keepLast is defined else [] }}"
    schedule_oldest_time: >-
      {{ schedule_time_format | strftime(now().timestamp() - schedule_retention.maxAgeHours * 3600, utc=true)
         if schedule_retention.maxAgeHours is defined else '' }}
    schedule_old: "{{ schedule_good[1:] | selectattr('status.completionTime', 'lt', schedule_oldest_time) }}"
    schedule_needed: >-
      {{ schedule_restores.resources | selectattr('status.completionTime', 'undefined')
         | map(attribute='spec.from.backup', default='') }}
  kubernetes.core.k8s:
    state: absent
    api_version: understudy.dev/v1
    kind: Backup
    namespace: "{{ schedule_namespace }}"
    name: "{{ item }}"
  loop: >-
    {{ (schedule_surplus + schedule_old + schedule_failed[schedule_retention.keepFailed | default(3):])
       | map(attribute='metadata.name') | unique | reject('in', schedule_needed) }}
