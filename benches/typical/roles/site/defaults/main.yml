site: "{{ ansible_operator_meta.name }}"
home: "{{ ansible_operator_meta.namespace }}"
release: "2.7.0"
size: 1
options: {}
domain: ""
selector:
  app.kubernetes.io/name: site
  app.kubernetes.io/instance: "{{ site }}"
site_metadata:
  name: "{{ site }}"
  namespace: "{{ home }}"
  labels: "{{ selector }}"
