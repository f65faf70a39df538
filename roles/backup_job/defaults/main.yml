# The roles `backup` and `restore` give:
#   job_owner   the resource whose status is kept
#   job_spec    its spec, for `job`, `hooks` and `identitySecret`
#   job_action  backup, restore or delete
#   job_store   the backup's own folder as `url`, and how to reach it
#   job_parts   the sources or targets
#   job_steps   the arguments of `understudy backup job`, one container each
# and may give these three.

# More fields for the plan that the steps read.
job_plan: {}
# Why the Job must not start at all.
job_refusal: ""
# What the Job has to wait for.
job_awaited: ""

# Whether the tasks are about the Job that cleans up after a failure, and not the main one.
job_is_cleanup: false

job_default_image: "{{ lookup('env', 'UNDERSTUDY_IMAGE') }}"
job_default_timeout_seconds: 21600
job_default_start_timeout_seconds: 300
# How long a Job may take that only deletes from the store.
job_delete_timeout_seconds: 600
