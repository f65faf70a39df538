# The whole operator: kubectl apply -k config/default
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: __PROJECT__-system
namePrefix: __PROJECT__-
resources:
  - ../crd
  - ../rbac
  - ../manager
images:
  - name: controller
    newName: __PROJECT__
    newTag: 0.1.0
