# Sets the gauges `metrics_values`, one of the lists in vars/main.yml, for `metrics_resource`. A gauge with no value is
# removed, as are all those of a resource that is being deleted.

- name: Set the gauges
  vars:
    metrics_is_known: "{{ metrics_gauge.value != '' and metrics_resource.metadata.deletionTimestamp is not defined }}"
  operator_sdk.util.osdk_metric:
    name: "understudy_{{ metrics_gauge.name }}"
    description: "{{ metrics_gauge.description }}"
    labels: >-
      {{ {'namespace': metrics_resource.metadata.namespace, 'name': metrics_resource.metadata.name}
         | combine(metrics_labels | default({})) }}
    state: "{{ 'present' if metrics_is_known else 'absent' }}"
    gauge:
      set: "{{ metrics_gauge.value if metrics_is_known else 0 }}"
  loop: "{{ metrics_values }}"
  loop_control:
    loop_var: metrics_gauge
    label: "{{ metrics_gauge.name }}"
  changed_when: false
