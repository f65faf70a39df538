- name: Read the lock
  kubernetes.core.k8s_info:
    kind: ConfigMap
    namespace: "{{ job_namespace }}"
    name: "{{ job_lock_name }}"
  register: job_locks

- name: Delete it, if it is ours
  kubernetes.core.k8s:
    state: absent
    kind: ConfigMap
    namespace: "{{ job_namespace }}"
    name: "{{ job_lock_name }}"
    delete_options:
      preconditions:
        uid: "{{ job_locks.resources[0].metadata.uid }}"
  when: job_locks.resources | selectattr('data.uid', 'eq', job_owner.metadata.uid) | length > 0
