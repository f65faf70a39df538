schedule_name: "{{ schedule_resource.metadata.name }}"
schedule_namespace: "{{ schedule_resource.metadata.namespace }}"
schedule_status: "{{ schedule_resource.status | default({}) }}"
schedule_retention: "{{ schedule_spec.retention | default({}) }}"
schedule_time_format: "%Y-%m-%dT%H:%M:%SZ"

# This schedule's Backups, newest first. One that is being deleted is not counted as kept.
schedule_all: "{{ schedule_found.resources | sort(attribute='metadata.creationTimestamp,metadata.name', reverse=true) }}"
schedule_finished: "{{ schedule_all | selectattr('status.completionTime', 'defined') }}"
schedule_active: "{{ schedule_all | selectattr('status.completionTime', 'undefined') | map(attribute='metadata.name') }}"
schedule_kept: "{{ schedule_finished | selectattr('metadata.deletionTimestamp', 'undefined') }}"
schedule_good: "{{ schedule_kept | selectattr('status.phase', 'eq', 'Succeeded') }}"
schedule_failed: "{{ schedule_kept | selectattr('status.phase', 'eq', 'Failed') }}"
