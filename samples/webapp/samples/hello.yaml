apiVersion: demo.understudy.dev/v1
kind: WebApp
metadata:
  name: hello
spec:
  greeting: Hello from a role
  replicas: 2
