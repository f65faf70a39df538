# All the rights that the backup roles use. They include none to Secrets: the kubelet hands those to the Jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: understudy-backup
rules:
  - apiGroups: [understudy.dev]
    resources: [backups, restores, backupschedules]
    verbs: [get, list, watch]
  - apiGroups: [understudy.dev]
    resources: [backups/status, restores/status, backupschedules/status]
    verbs: [get, update, patch]
  # Their finalizers.
  - apiGroups: [understudy.dev]
    resources: [backups, restores, backupschedules]
    verbs: [update]
  # A schedule's work.
  - apiGroups: [understudy.dev]
    resources: [backups]
    verbs: [create, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  # The lock that a restore holds, and the record of those that have run. RBAC cannot limit `create` to a name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [understudy-restore, understudy-restores]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # Whether OpenShift assigns the users of a namespace's Pods.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Whether a Backup is being deleted only because the operator is being removed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [backups.understudy.dev]
    verbs: [get]
  # Only for the hook `scale`.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
