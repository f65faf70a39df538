# Works out what a Job that did not succeed has left, and records that before the Job goes.
#
# A restore's steps put MySQL and files in place first, each with a journal by which it can be undone. PostgreSQL then
# changes at one instant. A command and objects come last, and cannot be undone once the Pod is gone.

- name: Record what is left to do
  include_tasks: record.yml
  vars:
    job_pending_steps: "{{ job_step_names | reject('in', job_passed_steps) }}"
    job_had_no_pod: >-
      {{ not job_pods and (job_status.reason == 'NotStarted' or (job_object | length > 0
         and job_object.status.keys() | default([]) | intersect(['active', 'failed', 'succeeded']) | length == 0
         and not job_object.status.uncountedTerminatedPods | default({}))) }}
    # The steps that may have begun. While one still runs, the next may begin before the Pod is stopped.
    job_begun_steps: >-
      {{ [] if job_had_no_pod
         else job_steps | map('replace', ' ', '-') if not job_pods
         else job_passed_steps + job_pending_steps[:2 if job_running_step else 1 if job_ended_steps else 0] }}
    job_begun: "{{ job_begun_steps | select('match', 'restore-') | map('replace', 'restore-', '') }}"
    job_has_reported: "{{ job_failed_step.state.terminated.exitCode | default(0) == 1 }}"
    job_journaled: "{{ job_begun | select('in', ['mysql', 'files']) }}"
    # The targets that may have changed for good. PostgreSQL by itself is whole either way.
    job_committed: >-
      {{ job_begun | reject('in', job_journaled) | reject('in', ['postgres']
           if job_targets == ['postgres'] or (job_has_reported and job_failed_step.name == 'restore-postgres') else []) }}
    job_is_complete: >-
      {{ job_action == 'restore' and job_passed_steps | length > 0
         and job_pending_steps | reject('match', 'release-') | length == 0 }}
    # Unless the Pod says so, the journals tell whether it got past their targets.
    job_is_partial: >-
      {{ job_committed | length > 0
         and (not job_journaled or job_failed_step | length > 0 or 'restore-' ~ job_committed[0] in job_passed_steps) }}
    job_to_undo: >-
      {{ job_journaled + job_begun | select('eq', 'postgres') | reject('in', job_results.transactional | default([])) }}
    job_was_uploading: >-
      {{ not job_has_reported and job_status.reason != 'NotStarted' and job_begun_steps | select('match', 'store-') | length > 0 }}
    job_news: >-
      {{ job_success | combine({'cleanup': {'steps': job_pending_steps | map('replace', '-', ' ')}}) if job_is_complete
         else {'partlyRestored': true, 'cleanup': {'steps': []}} if job_is_partial
         else {'cleanup': {'steps': ['abort'] if job_was_uploading else ['undo'] | product(job_to_undo) | map('join', ' '),
                           'mayHaveCommitted': job_committed | length > 0}} }}
