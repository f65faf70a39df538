- name: Find the workload
  import_tasks: read.yml

# With the version that was read, so that of two that finish together one sees that it is the last.
- name: Scale it back, unless another still wants it stopped
  vars:
    scale_metadata: "{{ {'annotations': {scale_mark: none}, 'resourceVersion': scale_workload.metadata.resourceVersion} }}"
    scale_spec: "{{ {'replicas': scale_marks[0].value | int} if scale_marks | length == 1 else {} }}"
  kubernetes.core.k8s:
    state: patched
    definition: "{{ scale_patch | combine({'metadata': scale_metadata, 'spec': scale_spec}, recursive=true) }}"
  when: scale_found.resources[0].metadata.annotations[scale_mark] is defined
