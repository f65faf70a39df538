# Scraping of the backup operator, and alerts. They are apart because they need the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: understudy-backup
resources:
  - alerts.yaml
  - reader.yaml
  - service-monitor.yaml
