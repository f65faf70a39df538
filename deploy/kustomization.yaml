# The backup operator, for all namespaces: see "Installing" in docs/backup.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: understudy-backup
resources:
  - crds/backup.yaml
  - operator/namespace.yaml
  - operator/rights.yaml
  - operator/backup-rights.yaml
  - operator/deployment.yaml
  - operator/admission-policy.yaml
configurations:
  - operator/image-fields.yaml
