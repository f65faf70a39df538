- name: Read the workload
  kubernetes.core.k8s_info:
    api_version: apps/v1
    kind: "{{ hook_with.kind | default('Deployment') }}"
    namespace: "{{ hook_owner.metadata.namespace }}"
    name: "{{ hook_with.name }}"
  register: scale_found
