# The least that a backup needs.
apiVersion: understudy.dev/v1
kind: Backup
metadata:
  name: before-upgrade
spec:
  source:
    postgres:
      image: postgres:17
      host: shop-db
      database: shop
      user: shop
      passwordSecret: {name: shop-db, key: password}
  destination:
    url: claim://backups
