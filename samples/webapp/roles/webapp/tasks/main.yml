- name: Look for the password
  kubernetes.core.k8s_info:
    kind: Secret
    namespace: "{{ app_namespace }}"
    name: "{{ app_name }}-login"
  register: login

- name: Generate the password, once
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: Secret
      metadata:
        name: "{{ app_name }}-login"
        namespace: "{{ app_namespace }}"
        labels: "{{ app_labels }}"
      stringData:
        htpasswd: "admin:{PLAIN}{{ lookup('password', '/dev/null length=24 chars=ascii_letters,digits') }}"
  when: login.resources | length == 0

- name: Write the page and the server's settings
  kubernetes.core.k8s:
    template: configmap.yaml.j2

- name: Run the web server
  kubernetes.core.k8s:
    template: deployment.yaml.j2

- name: Expose the web server
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: Service
      metadata:
        name: "{{ app_name }}"
        namespace: "{{ app_namespace }}"
        labels: "{{ app_labels }}"
      spec:
        selector: "{{ app_labels }}"
        ports:
          - {name: http, port: 80, targetPort: http}

- name: Publish the address
  operator_sdk.util.k8s_status:
    api_version: demo.understudy.dev/v1
    kind: WebApp
    namespace: "{{ app_namespace }}"
    name: "{{ app_name }}"
    status:
      url: "http://{{ app_name }}.{{ app_namespace }}.svc"
      loginSecret: "{{ app_name }}-login"
