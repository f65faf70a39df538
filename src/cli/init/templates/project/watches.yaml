# Each entry maps a kind of resource to the role that reconciles it.
