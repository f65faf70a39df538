- name: Check the arguments
  fail:
    msg: The hook scale takes the name of a Deployment or StatefulSet
  when: not scale_is_valid

- name: Find the workload
  import_tasks: read.yml

- name: Check that it exists
  fail:
    msg: "There is no {{ hook_with.kind | default('Deployment') }} {{ hook_with.name }}"
  when: scale_found.resources | length == 0

- name: Check that it keeps its volumes
  fail:
    msg: >-
      Scaling the StatefulSet {{ hook_with.name }} to zero would delete its claims:
      set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain
  when: scale_workload.spec.persistentVolumeClaimRetentionPolicy.whenScaled | default('Retain') == 'Delete'

- name: Scale it to zero
  vars:
    scale_count: "{{ scale_marks[0].value | default(scale_workload.spec.replicas) | string }}"
  kubernetes.core.k8s:
    state: patched
    definition:
      apiVersion: apps/v1
      kind: "{{ scale_workload.kind }}"
      metadata:
        namespace: "{{ scale_workload.metadata.namespace }}"
        name: "{{ scale_workload.metadata.name }}"
        annotations: >-
          {{ {scale_prefix ~ scale_uid: scale_count | string, scale_revision: scale_uid ~ ' before'}
             | combine({scale_restore_prefix ~ scale_uid: hook_targets | join(' ')} if hook_targets | default([]) else {}) }}
      spec:
        replicas: 0

# A workload's status stops counting a Pod as soon as it is told to end, while it may still be writing.
- name: Wait until its Pods are gone
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ scale_workload.metadata.namespace }}"
    label_selectors: "{{ [scale_selector] }}"
  register: scale_pods
  until: scale_pods.resources | rejectattr('status.phase', 'in', ['Succeeded', 'Failed']) | length == 0
  retries: 150
  delay: 2
