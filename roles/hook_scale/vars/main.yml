# Scales a workload to zero and back: `with: {kind: Deployment or StatefulSet, name: NAME}`.
#
# Each Backup or Restore that wants the workload stopped leaves an annotation on it, with the count to go back to. The
# last to finish scales it up.
scale_prefix: stopped.understudy.dev/
# A Restore also notes its targets. If it leaves them partly restored, its annotations stay until another restores them.
scale_restore_prefix: restoring.understudy.dev/
# Changes whenever the others do. Unlike the resource version, it does not change with the workload's status.
scale_revision: understudy.dev/scaled-by
scale_uid: "{{ hook_owner.metadata.uid }}"
scale_is_valid: >-
  {{ hook_with.name | default('') is match('[a-z0-9][-.a-z0-9]*$')
     and hook_with.kind | default('Deployment') | lower in ['deployment', 'statefulset'] }}
scale_workload: "{{ scale_found.resources[0] }}"
scale_annotations: "{{ scale_found.resources[0].metadata.annotations | default({}) }}"
scale_marks: "{{ scale_annotations | dict2items | selectattr('key', 'match', scale_prefix) }}"
scale_selector: >-
  {% for key, value in (scale_workload.spec.selector.matchLabels | default({})).items() %}{{ key }}={{ value }},{% endfor -%}
  {% for term in scale_workload.spec.selector.matchExpressions | default([]) -%}
  {{ '!' if term.operator == 'DoesNotExist' else '' }}{{ term.key }}
  {%- if 'values' in term %} {{ term.operator | lower }} ({{ term['values'] | join(',') }}){% endif %},
  {%- endfor %}!understudy.dev/job
