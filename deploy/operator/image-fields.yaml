# Makes an overlay's `images` change UNDERSTUDY_IMAGE too, so that the Jobs run the operator's own release.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
