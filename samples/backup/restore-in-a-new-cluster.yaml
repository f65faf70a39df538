# After the cluster is lost there is no Backup to name, only a location: `understudy backup list` finds it.
# This brings back the Secrets. Once the database server runs, a second Restore has `mysql` and `files` as its target.
apiVersion: understudy.dev/v1
kind: Restore
metadata:
  name: secrets-first
spec:
  from:
    location:
      url: s3://example-backups/production/wiki/nightly-20270114-020000-5f2c9a1e
      region: eu-north-1
      credentialsSecret: s3
  # kubectl create secret generic backup-key --from-file=key.txt
  identitySecret: {name: backup-key, key: key.txt}
  target:
    objects:
      kinds: [Secret]
  job:
    serviceAccountName: wiki-backup
