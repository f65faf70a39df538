- name: serves the greeting behind a password
  resource: ../samples/hello.yaml
  expect:
    conditions: {Ready: true, Converged: true}
    status:
      url: http://hello.$NAMESPACE.svc
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: hello}
        data:
          index.html: {$matches: <h1>Hello from a role</h1>}
      - apiVersion: v1
        kind: Secret
        metadata: {name: hello-login}
        stringData:
          htpasswd: {$matches: '^admin:\{PLAIN\}\w{24}$'}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: hello}
        status: {readyReplicas: 2}
  steps:
    - name: a greeting is text, whatever it holds
      patch:
        spec: {greeting: "<b>{{ 6 * 7 }}"}
      expect:
        objects:
          - apiVersion: v1
            kind: ConfigMap
            metadata: {name: hello}
            data:
              index.html: {$matches: '<h1>&lt;b&gt;\{\{ 6 \* 7 \}\}</h1>'}
    - name: an edit of the Deployment is undone
      patch:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: hello}
        spec: {replicas: 5}
      expect:
        objects:
          - {apiVersion: apps/v1, kind: Deployment, metadata: {name: hello}, spec: {replicas: 2}}
    - name: a negative count is refused
      patch:
        spec: {replicas: -1}
      expect:
        refused: should be greater than or equal to 0
  afterDeletion:
    absent:
      - {apiVersion: v1, kind: Secret}

- name: keeps a password that is there, and is not ready before its Pods
  simulate: false
  given:
    - &login
      apiVersion: v1
      kind: Secret
      metadata: {name: hello-login}
      stringData: {htpasswd: "admin:{PLAIN}chosen"}
  resource: ../samples/hello.yaml
  expect:
    conditions:
      Ready: {status: false, message: {$matches: Deployment $NAMESPACE/hello}}
    objects: [*login]
  afterDeletion:
    objects: [*login]
