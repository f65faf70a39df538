# For the top of an application's own role. While a restore runs in the namespace, or one has left its targets partly
# restored, this ends the run and asks for another, so that the role does not start the application on half-loaded data.

- name: Look for a restore
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ ansible_operator_meta.namespace }}"
    name: understudy-restore
  register: restore_guard_locks

- name: Look for one that failed midway
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ ansible_operator_meta.namespace }}"
    name: understudy-restores
  register: restore_guard_records

- name: Stand back until the data is whole
  when: restore_guard_locks.resources | length > 0 or restore_guard_records.resources[0].data['partly-restored'] | default('') != ''
  block:
    - name: Look again soon
      operator_sdk.util.requeue_after:
        time: 5s

    - name: End this run
      meta: end_play
