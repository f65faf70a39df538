- name: Find the workload
  import_tasks: read.yml

- name: Check that it exists
  fail:
    msg: "There is no {{ hook_with.kind | default('Deployment') }} {{ hook_with.name }}"
  when: scale_found.resources | length == 0

- name: Scale it to zero
  vars:
    scale_count: "{{ scale_marks[0].value | default(scale_workload.spec.replicas) | string }}"
  kubernetes.core.k8s:
    state: patched
    definition: >-
      {{ scale_patch | combine({'metadata': {'annotations': {scale_mark: scale_count}}, 'spec': {'replicas': 0}},
                               recursive=true) }}

# A workload's status stops counting a Pod as soon as it is told to end, while it may still be writing.
- name: Wait until its Pods are gone
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ scale_workload.metadata.namespace }}"
    label_selectors: "{{ scale_workload.spec.selector.matchLabels.items() | map('join', '=') }}"
  register: scale_pods
  until: scale_pods.resources | rejectattr('status.phase', 'in', ['Succeeded', 'Failed']) | length == 0
  retries: 150
  delay: 2
