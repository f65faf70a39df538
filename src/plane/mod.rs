//! A throw-away Kubernetes control plane on loopback.
