# Runs the steps that assess.yml has recorded, in one more Job. They are taken off the status when that has ended.

- name: Run the Job
  include_tasks: side_job.yml
  when: job_status.cleanup.steps | length > 0

- name: Note how it ended
  include_tasks: record.yml
  vars:
    job_has_failed: "{{ job_ending.reason != 'Succeeded' }}"
    job_news: >-
      {{ {'cleanup': {'steps': [], 'hasRun': true},
          'message': job_status.message ~ ('. Cleaning up failed: ' ~ job_ending.message if job_has_failed else '')}
         | combine({'partlyRestored': true} if job_has_failed and job_status.cleanup.steps[0].startswith('undo') else {}) }}
  when: job_status.cleanup.steps | length > 0 and job_ending | length > 0

- name: Remove the Job
  when: job_status.cleanup.hasRun | default(false)
  block:
    - name: Look at it
      import_tasks: observe.yml

    - name: Remove it
      import_tasks: remove_job.yml
