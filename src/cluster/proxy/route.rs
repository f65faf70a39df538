//! Reading which objects a URL of the API is about.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq)]
pub(super) struct Route<'a> {
    pub api_version: String,
    pub namespace: &'a str,
    pub plural: &'a str,
    /// Empty for a collection.
    pub name: Cow<'a, str>,
    pub subresource: Option<&'a str>,
}

impl<'a> Route<'a> {
    /// `None` for discovery, `/version` and the like.
    pub fn parse(path: &'a str) -> Option<Route<'a>> {
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let (api_version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, inner @ ..] if !inner.is_empty() => (*namespace, inner),
            _ => ("", rest),
        };
        let name = percent_decode_str(rest.get(1).copied().unwrap_or_default()).decode_utf8_lossy();
        Some(Route { api_version, namespace, plural: rest.first()?, name, subresource: rest.get(2).copied() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_both_a_scope_and_an_object() {
        let parts = |path| Route::parse(path).map(|it| (it.namespace, it.plural, it.name.into_owned(), it.subresource));
        assert_eq!(parts("/api/v1/namespaces/a"), Some(("", "namespaces", "a".into(), None)));
        assert_eq!(parts("/api/v1/namespaces/a/status"), Some(("", "namespaces", "a".into(), Some("status"))));
        assert_eq!(parts("/api/v1/namespaces/a/pods"), Some(("a", "pods", String::new(), None)));
        assert_eq!(parts("/apis/g/v1/namespaces/a/xs/b%3Ac/scale"), Some(("a", "xs", "b:c".into(), Some("scale"))));
        assert_eq!(parts("/apis/g/v1"), None);
    }
}
