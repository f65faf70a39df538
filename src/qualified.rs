//! Qualified names, such as `kubernetes.core.k8s`.

/// The last part, which is all of a name that is not qualified.
pub fn short_name(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, short)| short)
}

/// `name` without the prefix that everything in ansible-core may be given.
pub fn without_core_prefix(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or_else(|| name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}
