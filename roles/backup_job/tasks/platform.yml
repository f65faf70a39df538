# OpenShift gives each Pod a user from its namespace's range, and refuses any other. Elsewhere the Job has to name one,
# since most databases' images would run as root.

- name: Read the namespace
  kubernetes.core.k8s_info:
    kind: Namespace
    name: "{{ job_namespace }}"
  register: job_found_namespace
  # An operator that is confined to its namespace may not. It goes by the API groups alone.
  failed_when: false

- name: See whether the cluster assigns users
  set_fact:
    job_is_assigned_a_user: >-
      {{ job_found_namespace.resources[0].metadata.annotations['openshift.io/sa.scc.uid-range'] is defined
         or 'security.openshift.io' in lookup('kubernetes.core.k8s', cluster_info='api_groups') }}
