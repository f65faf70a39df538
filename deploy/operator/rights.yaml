# The operator's account, and what it may do beside backups: lead, and ask who may read its metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: understudy-backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: understudy-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: understudy-backup}
subjects:
  - {kind: ServiceAccount, name: understudy-backup}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: understudy-backup-reviews
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: understudy-backup}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: understudy-backup-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [understudy-backup]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: understudy-backup-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: understudy-backup-lease}
subjects:
  - {kind: ServiceAccount, name: understudy-backup}
