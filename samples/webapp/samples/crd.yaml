apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.demo.understudy.dev
spec:
  group: demo.understudy.dev
  scope: Namespaced
  names:
    kind: WebApp
    plural: webapps
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: URL, type: string, jsonPath: .status.url}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A web page behind a generated password.
          type: object
          properties:
            spec:
              type: object
              properties:
                greeting:
                  description: The text of the page.
                  type: string
                replicas:
                  type: integer
                  minimum: 0
                image:
                  description: An nginx image that runs without root.
                  type: string
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
