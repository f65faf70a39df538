# Records a warning Event on the resource, from `job_event`: a `reason` and a `message`.

- name: Record an Event
  operator_sdk.util.k8s_event:
    namespace: "{{ job_namespace }}"
    name: "{{ job_name }}"
    type: Warning
    reason: "{{ job_event.reason }}"
    message: "{{ job_event.message | truncate(1000) }}"
    involvedObject:
      apiVersion: "{{ job_owner.apiVersion }}"
      kind: "{{ job_owner.kind }}"
      namespace: "{{ job_namespace }}"
      name: "{{ job_owner.metadata.name }}"
  # A namespace that is being deleted takes no Events.
  failed_when: false
