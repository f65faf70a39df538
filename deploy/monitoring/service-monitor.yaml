apiVersion: v1
kind: Service
metadata:
  name: understudy-backup-metrics
  labels: {app.kubernetes.io/name: understudy-backup}
spec:
  selector: {app.kubernetes.io/name: understudy-backup}
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: understudy-backup
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: understudy-backup}
  endpoints:
    - port: metrics
      scheme: https
      # A series' `namespace` is its resource's, and not the operator's.
      honorLabels: true
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials: {name: understudy-backup-metrics, key: token}
