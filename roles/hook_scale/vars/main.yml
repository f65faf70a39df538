# Scales a workload to zero and back: `with: {kind: Deployment or StatefulSet, name: NAME}`.
#
# Each Backup or Restore that wants the workload stopped leaves an annotation on it, with the count to go back to. The
# last to finish scales it up.
scale_prefix: stopped.understudy.dev/
scale_mark: "{{ scale_prefix }}{{ hook_owner.metadata.uid }}"
scale_workload: "{{ scale_found.resources[0] }}"
scale_marks: "{{ scale_workload.metadata.annotations | default({}) | dict2items | selectattr('key', 'match', scale_prefix) }}"
scale_patch:
  apiVersion: apps/v1
  kind: "{{ scale_workload.kind }}"
  metadata:
    namespace: "{{ scale_workload.metadata.namespace }}"
    name: "{{ scale_workload.metadata.name }}"
