job_namespace: "{{ job_owner.metadata.namespace }}"
job_purpose: "{{ 'cleanup' if job_is_cleanup else job_action }}"
job_targets: "{{ job_parts.keys() | list if job_action == 'restore' else [] }}"
job_name: "{{ job_purpose }}-{{ job_owner.metadata.name[:36] | replace('.', '-') }}-{{ job_owner.metadata.uid[:8] }}"
job_options: "{{ job_spec.job | default({}) }}"
job_image: "{{ job_options.image | default(job_default_image) }}"
job_is_cancelled: "{{ job_owner.metadata.deletionTimestamp is defined }}"
job_reason_to_refuse: >-
  {{ 'It was deleted before it began' if job_is_cancelled
     else job_refusal or ('' if job_image else 'Neither UNDERSTUDY_IMAGE nor spec.job.image names an image') }}
# While this ConfigMap exists, the restore that it names has the namespace to itself.
job_lock_name: understudy-restore

# What observe.yml has found.
job_object: "{{ job_found.resources[0] | default({}) }}"
job_pods: "{{ job_found_pods.resources | sort(attribute='metadata.creationTimestamp') }}"
job_pod: "{{ job_pods[-1].status | default({}) }}"
job_pod_is_going: "{{ not job_pods or job_pods[-1].metadata.deletionTimestamp is defined }}"
# Only the Job's own containers count. A mesh may add others to the Pod, which never end or end badly.
job_step_names: >-
  {{ (job_object.spec.template.spec.initContainers | default([]) + job_object.spec.template.spec.containers | default([]))
     | map(attribute='name') }}
job_containers: >-
  {{ (job_pod.initContainerStatuses | default([]) + job_pod.containerStatuses | default([]))
     | selectattr('name', 'in', job_step_names) }}
job_ended_steps: "{{ job_containers | selectattr('state.terminated', 'defined') }}"
job_passed_steps: "{{ job_ended_steps | selectattr('state.terminated.exitCode', 'eq', 0) | map(attribute='name') }}"
job_failed_step: "{{ job_ended_steps | rejectattr('state.terminated.exitCode', 'eq', 0) | first | default({}) }}"
job_running_step: "{{ job_containers | selectattr('state.running', 'defined') | first | default({}) }}"
job_conditions: "{{ job_object.status.conditions | default([]) | selectattr('status', 'eq', 'True') }}"
job_failure: "{{ job_conditions | selectattr('type', 'in', ['FailureTarget', 'Failed']) | first | default({}) }}"
# Why no container runs, in the cluster's words.
job_obstacle: >-
  {{ (job_containers | selectattr('state.waiting.message', 'defined') | map(attribute='state.waiting.message')
      + job_pod.conditions | default([]) | selectattr('type', 'eq', 'PodScheduled') | selectattr('message', 'defined')
        | map(attribute='message')
      + ['its containers are being set up' if job_pods else 'the Job has no Pod; its events say why']) | first }}
# The reports of the steps that succeeded.
job_results: >-
  {{ job_ended_steps | selectattr('state.terminated.exitCode', 'eq', 0) | selectattr('state.terminated.message', 'defined')
     | map(attribute='state.terminated.message') | map('from_json') | combine(list_merge='append') }}
# The fields for the status of a success.
job_success: >-
  {{ job_results | dict2items | selectattr('key', 'in', ['checksum', 'size', 'format', 'emptyParts']) | items2dict
     | combine({'reason': 'Succeeded',
                'message': (['The ' ~ job_action ~ ' is complete'] + job_results.warnings | default([]) | unique) | join('; ')}) }}

job_last_progress: >-
  {{ (job_ended_steps | map(attribute='state.terminated.finishedAt') | select
      + [job_object.metadata.creationTimestamp]) | max }}
job_idle_seconds: >-
  {{ (now(utc=true) - job_last_progress | to_datetime('%Y-%m-%dT%H:%M:%SZ')).total_seconds() | int }}
job_age_seconds: >-
  {{ (now(utc=true) - job_object.metadata.creationTimestamp | to_datetime('%Y-%m-%dT%H:%M:%SZ')).total_seconds() | int }}
# The longer nothing has happened, the less often the Job is looked at.
job_poll_time: "{{ [1, [job_idle_seconds | int // 10, 30] | min] | max }}s"

# What the Job and its Pod amount to. The first that holds decides; if none does, the Job is still at work.
job_endings:
  - holds: >-
      {{ job_step_names | length > 0 and job_step_names[-1] in job_passed_steps
         and (job_purpose in ['delete', 'cleanup'] or 'checksum' in job_results) }}
    reason: Succeeded
  # The Job's controller removes the Pod first, and says why afterwards.
  - holds: >-
      {{ job_failure.reason | default('') == 'DeadlineExceeded'
         or (job_object | length > 0 and job_pod_is_going and job_age_seconds | int >= job_object.spec.activeDeadlineSeconds) }}
    reason: DeadlineExceeded
    message: "The Job ran for longer than {{ job_object.spec.activeDeadlineSeconds | default(0) }} s"
  - holds: "{{ job_failed_step.state.terminated.message is defined and job_failed_step.state.terminated.exitCode < 128 }}"
    reason: StepFailed
    message: "{{ job_failed_step.name | default('') }}: {{ job_failed_step.state.terminated.message | default('') }}"
  - holds: "{{ job_failed_step.name is defined }}"
    reason: WorkerLost
    message: >-
      {{ job_failed_step.name | default('') }}: ended with exit code {{ job_failed_step.state.terminated.exitCode | default('') }}
      ({{ job_pod.message | default(job_failed_step.state.terminated.reason) | default('no reason given') }})
  - holds: "{{ job_pod.phase | default('') == 'Succeeded' or (job_step_names | length > 0 and job_step_names[-1] in job_passed_steps) }}"
    reason: WorkerLost
    message: The Pod ended without reporting a result
  - holds: "{{ job_pod.phase | default('') == 'Failed' or (job_failure.type is defined and job_pod_is_going) }}"
    reason: WorkerLost
    message: "The Pod was lost: {{ job_pod.message | default(job_failure.message) | default('no reason given') }}"
  - holds: >-
      {{ not job_object or (not job_pods and (job_object.metadata.deletionTimestamp is defined
                                              or job_object.status.succeeded | default(0) > 0)) }}
    reason: WorkerLost
    message: The Job or its Pod was deleted before its result was read
  - holds: >-
      {{ job_object | length > 0 and not job_running_step and job_idle_seconds | int
         > job_options.startTimeoutSeconds | default(job_default_start_timeout_seconds) | int }}
    reason: NotStarted
    message: "The Pod did not start: {{ job_obstacle }}"
  - holds: "{{ job_is_cancelled and job_purpose in ['backup', 'restore'] }}"
    reason: Cancelled
    message: It was deleted before it ended
