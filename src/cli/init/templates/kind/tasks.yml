# Runs whenever a resource of the kind __KIND__ changes, or anything that was made for it.

- name: Write the page
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ app_name }}"
        namespace: "{{ app_namespace }}"
      data:
        index.html: "<h1>{{ message | escape }}</h1>"

- name: Run the web server
  kubernetes.core.k8s:
    template: deployment.yaml.j2
