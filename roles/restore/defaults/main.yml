# To restore for a kind of your own, set these two when you include the role.

# The resource that the restore is for. Its status records how far the restore has come.
restore_resource: "{{ _understudy_dev_restore }}"
# What to do, in the form of a Restore's spec.
restore_spec: "{{ restore_resource.spec }}"
