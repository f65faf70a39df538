# A Pod that stayed, even a finished one, would keep its claims from being deleted.

- name: Let go of the Job
  kubernetes.core.k8s:
    state: patched
    api_version: batch/v1
    kind: Job
    namespace: "{{ job_namespace }}"
    name: "{{ job_name }}"
    hold: false
  when: job_object | length > 0

- name: Delete the Job and its Pod
  kubernetes.core.k8s:
    state: absent
    api_version: batch/v1
    kind: Job
    namespace: "{{ job_namespace }}"
    name: "{{ job_name }}"
    delete_options:
      propagationPolicy: Background
  when: job_object | length > 0
