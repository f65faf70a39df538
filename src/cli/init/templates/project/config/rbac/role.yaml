# What the operator may do, in every namespace. `understudy rbac` prints the rules that the roles need.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  # To say why a resource is not ready: in an Event, and in its Pods' own words.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
