# Writes the fields `job_news` to the status, with the conditions that follow from them, and updates `job_status`.

- name: Record the status
  vars:
    job_next: "{{ job_status | combine(job_news) }}"
    job_why: {reason: "{{ job_next.reason }}", message: "{{ job_next.message }}"}
  operator_sdk.util.k8s_status:
    api_version: "{{ job_owner.apiVersion }}"
    kind: "{{ job_owner.kind }}"
    namespace: "{{ job_namespace }}"
    name: "{{ job_owner.metadata.name }}"
    status: "{{ job_news }}"
    conditions:
      - "{{ job_why | combine({'type': 'Ready', 'status': job_next.phase == 'Succeeded'}) }}"
      - "{{ job_why | combine({'type': 'Finished', 'status': job_next.phase in ['Succeeded', 'Failed']}) }}"
      - {type: Stalled, status: "{{ job_next.phase == 'Failed' }}", reason: "{{ job_next.reason }}"}
      - {type: Reconciling, status: "{{ job_next.phase not in ['Succeeded', 'Failed'] }}", reason: "{{ job_next.reason }}"}

- name: Go on from the new status
  set_fact:
    job_status: "{{ job_status | combine(job_news) }}"
