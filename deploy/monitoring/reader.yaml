# The operator's certificate is self-signed, so Prometheus shows it a token that is good for nothing but metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: understudy-backup-metrics
---
apiVersion: v1
kind: Secret
metadata:
  name: understudy-backup-metrics
  annotations: {kubernetes.io/service-account.name: understudy-backup-metrics}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: understudy-backup-metrics
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: understudy-backup-metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: understudy-backup-metrics}
subjects:
  - {kind: ServiceAccount, name: understudy-backup-metrics}
