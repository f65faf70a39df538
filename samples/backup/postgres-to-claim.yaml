# The least that a backup needs.
apiVersion: understudy.dev/v1
kind: Backup
metadata:
  name: before-upgrade
spec:
  source:
    postgres:
      # The image that shop-db itself runs. A client of another major version than the server's is refused.
      image: postgres:SERVER-VERSION
      host: shop-db
      database: shop
      user: shop
      passwordSecret: {name: shop-db, key: password}
  destination:
    url: claim://backups
