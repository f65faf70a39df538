# Scraping of the backup operator. It is apart because it needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: understudy-backup
resources:
  - reader.yaml
  - service-monitor.yaml
