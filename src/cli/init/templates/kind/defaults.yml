# A field of the resource's spec overrides the default of the same name.
message: Nothing to say
replicas: 1
