- name: Refuse, if it cannot be done
  include_tasks: record.yml
  vars:
    job_news: {phase: Finishing, reason: Refused, message: "{{ job_reason_to_refuse }}"}
  when: job_reason_to_refuse | length > 0

- name: See whose turn it is
  include_tasks: turn.yml
  when: job_status.phase == 'Pending'

- name: Begin
  when: job_status.phase == 'Pending' and job_in_the_way | length == 0
  block:
    # Being immutable, it can be made but not taken over. The loser of a race fails here, and waits on its next run.
    - name: Take the namespace
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: "{{ job_lock_name }}"
            namespace: "{{ job_namespace }}"
          immutable: true
          data:
            holder: "{{ job_owner.kind }} {{ job_owner.metadata.name }}"
            uid: "{{ job_owner.metadata.uid }}"
      when: job_action == 'restore'

    - name: Note the start
      include_tasks: record.yml
      vars:
        job_news:
          phase: Preparing
          reason: Preparing
          message: Running the hooks
          location: "{{ job_store.url }}"
          startTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
