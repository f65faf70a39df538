# Keeps the list of targets that are partly restored, for the role `restore_guard`. A restore that succeeds takes its own
# targets off the list.

- name: Read the namespace's record of restores
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ job_namespace }}"
    name: understudy-restores
  register: job_records

- name: Update it
  vars:
    job_listed: "{{ (job_records.resources[0].data['partly-restored'] | default('')).split() }}"
    job_to_list: "{{ (job_listed + job_targets) | unique if job_is_partly_restored else job_listed | reject('in', job_targets) }}"
  kubernetes.core.k8s:
    owned: false
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: understudy-restores, namespace: "{{ job_namespace }}"}
      data:
        partly-restored: "{{ job_to_list | join(' ') }}"
  when: job_to_list != job_listed
  register: job_noted
  failed_when: job_noted is failed and 'being terminated' not in job_noted.msg
