# Run with `understudy test`. Each case also checks that a second run changes nothing, and that deletion finishes.

- name: serves the message
  resource:
    apiVersion: __GROUP__/__VERSION__
    kind: __KIND__
    metadata: {name: shop}
    spec: {message: Open}
  expect:
    conditions: {Ready: true}
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: shop}
        data: {index.html: <h1>Open</h1>}
  steps:
    - name: scale up
      patch:
        spec: {replicas: 3}
      expect:
        conditions: {Ready: true}
        objects:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: shop}
            status: {readyReplicas: 3}

- name: repairs the sample's page
  resource: ../config/samples/__SAMPLE__
  steps:
    - delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: __ROLE__-sample}}
      expect:
        objects:
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: __ROLE__-sample}}
