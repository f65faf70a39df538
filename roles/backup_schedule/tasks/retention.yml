# Only good backups count towards what is kept. Two are never candidates: the newest, and for each source the newest that
# has data from it. Whether a deleted Backup's data goes too is up to its own deletionPolicy.

- name: Find the newest good backup
  set_fact:
    schedule_protected: "{{ schedule_good[:1] | map(attribute='metadata.name') }}"

- name: Find each source's newest backup that is not empty
  vars:
    schedule_empty: >-
      {{ schedule_good | selectattr('status.emptyParts', 'defined') | selectattr('status.emptyParts', 'contains', item)
         | map(attribute='metadata.name') }}
    schedule_with_data: >-
      {{ schedule_good | selectattr('spec.source.' ~ item, 'defined') | map(attribute='metadata.name')
         | reject('in', schedule_empty) }}
  set_fact:
    schedule_protected: "{{ (schedule_protected + schedule_with_data[:1]) | unique }}"
  loop: "{{ schedule_spec.template.source.keys() | list }}"

- name: List the Restores
  kubernetes.core.k8s_info:
    api_version: understudy.dev/v1
    kind: Restore
    namespace: "{{ schedule_namespace }}"
  register: schedule_restores

- name: Delete expired Backups, but none that a Restore is waiting for
  vars:
    schedule_others: "{{ schedule_good | rejectattr('metadata.name', 'in', schedule_protected) }}"
    schedule_surplus: >-
      {{ schedule_others[[schedule_retention.keepLast - schedule_protected | length, 0] | max:]
         if schedule_retention.keepLast is defined else [] }}
    schedule_oldest_time: >-
      {{ schedule_time_format | strftime(now().timestamp() - schedule_retention.maxAgeHours * 3600, utc=true)
         if schedule_retention.maxAgeHours is defined else '' }}
    schedule_old: "{{ schedule_others | selectattr('status.completionTime', 'lt', schedule_oldest_time) }}"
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
