# For the top of an application's own role. While a restore runs in the namespace, this ends the run and asks for
# another, so that the role does not start the application on half-loaded data.

- name: Look for a restore
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ ansible_operator_meta.namespace }}"
    name: understudy-restore
  register: restore_guard_locks

- name: Stand back until it has ended
  when: restore_guard_locks.resources | length > 0
  block:
    - name: Look again soon
      operator_sdk.util.requeue_after:
        time: 5s

    - name: End this run
      meta: end_play
