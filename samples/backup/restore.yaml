# Undoes an upgrade: stops the application, replaces its database, and starts it again.
apiVersion: understudy.dev/v1
kind: Restore
metadata:
  name: undo-upgrade
spec:
  from:
    backup: before-upgrade
  overwrite: true
  hooks:
    - name: scale
      with: {kind: Deployment, name: shop}
  target:
    postgres:
      # The image that shop-db itself runs.
      image: postgres:SERVER-VERSION
      host: shop-db
      database: shop
      user: shop
      passwordSecret: {name: shop-db, key: password}
