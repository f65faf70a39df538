apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: __PLURAL__.__GROUP__
spec:
  group: __GROUP__
  scope: Namespaced
  names:
    kind: __KIND__
    plural: __PLURAL__
  versions:
    - name: __VERSION__
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              # Lets fields through that are not listed yet. Take it out once they all are.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                message:
                  description: The text of the page.
                  type: string
                replicas:
                  description: How many servers to run.
                  type: integer
                  minimum: 0
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
