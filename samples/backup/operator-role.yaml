# All the rights that the backup roles use. They include none to Secrets: the kubelet hands those to the Jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: understudy-backup
rules:
  - apiGroups: [understudy.dev]
    resources: [backups]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [understudy.dev]
    resources: [restores, backupschedules]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [understudy.dev]
    resources: [backups/status, restores/status, backupschedules/status]
    verbs: [get, update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  # The lock that a restore holds.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # Only for the hook `scale`.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, patch]
