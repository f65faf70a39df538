// A module has the name of its file, and returns the task's result.

/// Keeps the Secret `to` a copy of the Secret `name`.
/// It needs no code for `changed` or check mode: `k8s` sees to both.
fn run(args) {
    let found = k8s_info(#{ kind: "Secret", namespace: args.namespace, name: args.name }).resources;
    if found.is_empty() {
        throw `there is no Secret ${args.name}`;
    }
    let data = found[0].data ?? #{};
    k8s(#{
        definition: #{
            apiVersion: "v1",
            kind: "Secret",
            metadata: #{ namespace: args.namespace, name: args.to },
            data: data,
        },
    });
    #{ copied: data.keys() }
}
