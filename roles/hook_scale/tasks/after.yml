- name: Undo the stop
  when: scale_is_valid
  block:
    - name: Find the workload
      import_tasks: read.yml

    - name: Start with this resource's own annotations
      set_fact:
        scale_done: ["{{ scale_uid }}"]

    - name: Add those of earlier restores whose targets are whole now
      set_fact:
        scale_done: "{{ scale_done + [item.key | replace(scale_restore_prefix, '')] }}"
      loop: "{{ scale_annotations | dict2items | selectattr('key', 'match', scale_restore_prefix) }}"
      when: hook_succeeded | default(false) and item.value.split() is subset(hook_targets)

    - name: Scale it back, unless another still wants it stopped
      vars:
        scale_keys: >-
          {{ [scale_prefix, scale_restore_prefix] | product(scale_done | unique) | map('join') | select('in', scale_annotations) }}
      kubernetes.core.k8s_json_patch:
        api_version: apps/v1
        kind: "{{ scale_workload.kind }}"
        namespace: "{{ scale_workload.metadata.namespace }}"
        name: "{{ scale_workload.metadata.name }}"
        patch: "{{ lookup('template', 'undo.yaml.j2') | from_yaml }}"
      when: scale_keys | length > 0
