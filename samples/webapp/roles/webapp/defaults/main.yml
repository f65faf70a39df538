# A field of the resource's spec overrides the default of the same name.
greeting: Hello
replicas: 1
image: nginxinc/nginx-unprivileged:1.27-alpine

app_name: "{{ ansible_operator_meta.name }}"
app_namespace: "{{ ansible_operator_meta.namespace }}"
app_labels:
  app.kubernetes.io/name: webapp
  app.kubernetes.io/instance: "{{ app_name }}"
