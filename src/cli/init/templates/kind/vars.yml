app_name: "{{ ansible_operator_meta.name }}"
app_namespace: "{{ ansible_operator_meta.namespace }}"
app_labels:
  app.kubernetes.io/name: __ROLE__
  app.kubernetes.io/instance: "{{ app_name }}"
