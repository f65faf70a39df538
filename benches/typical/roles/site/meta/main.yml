collections:
  - kubernetes.core
  - operator_sdk.util
