- name: Look at the Job
  import_tasks: observe.yml

- name: See whether it has ended
  set_fact:
    job_ending: "{{ job_endings | selectattr('holds') | first | default({}) }}"

# Recorded before the Job goes, which takes the evidence with it.
- name: Note how it ended
  include_tasks: record.yml
  vars:
    job_news: >-
      {{ (job_success if job_ending.reason == 'Succeeded' else {'reason': job_ending.reason, 'message': job_ending.message})
         | combine({'phase': 'Finishing'}) }}
  when: job_ending | length > 0

- name: Let it work
  when: job_ending | length == 0
  block:
    - name: Note how far it is
      include_tasks: record.yml
      vars:
        job_news:
          reason: "{{ 'Running' if job_running_step else 'Starting' }}"
          message: "{{ 'At the step ' ~ job_running_step.name if job_running_step else 'Waiting: ' ~ job_obstacle }}"

    - name: Look again later
      operator_sdk.util.requeue_after:
        time: "{{ job_poll_time }}"
