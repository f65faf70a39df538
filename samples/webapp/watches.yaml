# Each entry maps a kind of custom resource to the role that reconciles it.
- group: demo.understudy.dev
  version: v1
  kind: WebApp
  role: webapp
