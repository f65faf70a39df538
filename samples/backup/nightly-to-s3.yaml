# A whole application every night, encrypted: its database, its uploads, and its Secrets.
apiVersion: understudy.dev/v1
kind: BackupSchedule
metadata:
  name: nightly
spec:
  schedule: 0 3 * * *
  timeZone: Europe/Oslo
  retention:
    keepLast: 14
  template:
    source:
      mysql:
        # The image that wiki-db itself runs.
        image: mariadb:SERVER-VERSION
        host: wiki-db
        database: wiki
        user: root
        passwordSecret: {name: wiki-db, key: root-password}
      files:
        claim: wiki-uploads
        exclude: [cache]
      objects:
        include:
          - {apiVersion: v1, kind: Secret, selector: app=wiki}
    destination:
      url: s3://example-backups/production
      region: eu-north-1
      # With the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
      credentialsSecret: s3
    encryption:
      # Put here what `age-keygen -o key.txt` prints, and keep key.txt outside the cluster.
      recipients: [age1replacethiswiththepublickeythatagekeygenprintsforyou000000]
    verify: restore
    deletionPolicy: Delete
    job:
      serviceAccountName: wiki-backup
      # The user that owns the uploads.
      securityContext: {runAsUser: 33, runAsGroup: 33}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wiki-backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wiki-backup
rules:
  # `create` and `update` are for restores, and for the dry run of `verify: restore`.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wiki-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wiki-backup}
subjects:
  - {kind: ServiceAccount, name: wiki-backup}
