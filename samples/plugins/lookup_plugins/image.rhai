// A lookup has the name of its file, and returns a list.

/// lookup('image', 'web', tag='1.2') is "REGISTRY/web:1.2", where REGISTRY is the variable `registry`.
fn run(terms, options) {
    let registry = variable("registry") ?? "docker.io";
    let tag = options.tag ?? "latest";
    terms.map(|name| `${registry}/${name}:${tag}`)
}
