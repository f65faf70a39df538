//! The operator: watches, controllers, conditions, requeue, finalizers, leases and endpoints.
