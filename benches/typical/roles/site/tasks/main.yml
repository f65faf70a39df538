# The shape of most operators' roles: a secret made once, four objects kept in step, a look at the Pods, a status.
- name: Refuse a negative size
  assert:
    that: size | int >= 0

- name: Merge the options over the defaults
  set_fact:
    configuration: "{{ {'THEME': 'plain', 'WORKERS': '4'} | combine(options) }}"

- name: Read the signing key
  k8s_info:
    kind: Secret
    name: "{{ site }}"
    namespace: "{{ home }}"
  register: signing_key

- name: Generate the signing key
  when: signing_key.resources | length == 0
  no_log: true
  k8s:
    kind: Secret
    definition:
      metadata: "{{ site_metadata }}"
      stringData:
        key: "{{ lookup('password', '/dev/null', length=40) }}"

- name: Service account
  k8s:
    kind: ServiceAccount
    definition:
      metadata: "{{ site_metadata }}"

- name: Configuration
  k8s:
    kind: ConfigMap
    definition:
      metadata: "{{ site_metadata }}"
      data: "{{ configuration }}"

- name: Service
  k8s:
    kind: Service
    definition:
      metadata: "{{ site_metadata }}"
      spec:
        clusterIP: None
        selector: "{{ selector }}"
        ports:
          - name: web
            port: 443
            targetPort: web

- name: Deployment
  k8s:
    apply: true
    definition: "{{ lookup('template', 'deployment.yml.j2') }}"
  register: deployment

- name: Tell of a new release
  when: deployment.changed
  debug:
    msg: "{{ site }} moves to {{ release }}"

- name: No Ingress without a domain
  when: domain | length == 0
  k8s:
    state: absent
    api_version: networking.k8s.io/v1
    kind: Ingress
    name: "{{ site }}"
    namespace: "{{ home }}"

- name: List the Pods
  k8s_info:
    kind: Pod
    namespace: "{{ home }}"
    label_selectors:
      - app.kubernetes.io/instance={{ site }}
  register: members

- name: Publish the release and the Pods
  k8s_status:
    api_version: benches.example.com/v1
    kind: Site
    name: "{{ site }}"
    namespace: "{{ home }}"
    status:
      release: "{{ release }}"
      members: "{{ members.resources | map(attribute='metadata.name') | join(' ') }}"
