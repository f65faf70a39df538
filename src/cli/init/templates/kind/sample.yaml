apiVersion: __GROUP__/__VERSION__
kind: __KIND__
metadata:
  name: __ROLE__-sample
spec:
  message: Hello
