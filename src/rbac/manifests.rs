//! The rules as Roles and bindings, in YAML.

use std::collections::BTreeMap;

use super::kinds::Resource;
use super::{Needs, Rules};
use crate::value::Value;
use crate::wording::one_line;
use crate::yaml::{self, DumpOptions};

const GROUP: &str = "rbac.authorization.k8s.io";
const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];

pub struct Naming {
    pub name: String,
    /// Whom to bind the roles to.
    pub account: Option<Account>,
    /// The operator watches only its own namespace.
    pub is_namespaced: bool,
}

#[derive(Clone)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Needs {
    pub fn manifests(&self, naming: &Naming) -> String {
        let (mut everywhere, mut at_home) = (Rules::default(), Rules(self.at_home.0.clone()));
        for (resource, verbs) in &self.rules.0 {
            let rules = if naming.is_namespaced && resource.is_namespaced { &mut at_home } else { &mut everywhere };
            rules.0.entry(resource.clone()).or_default().extend(verbs);
        }
        let roles =
            [("ClusterRole", everywhere), ("Role", at_home)].into_iter().filter(|(_, rules)| !rules.0.is_empty());
        let documents: Vec<String> = roles.flat_map(|(kind, rules)| naming.documents(kind, &rules)).collect();
        format!("{}{}", self.header(), documents.join("---\n"))
    }

    fn header(&self) -> String {
        let line = |(file, line, what): &(std::path::PathBuf, u32, String)| {
            format!("#   {}\n", one_line(&format!("{}:{line}: {what}", file.display())))
        };
        let marks: String = self.marks.iter().map(line).collect();
        let warning = if marks.is_empty() { "" } else { "#\n# Look at these places, which may need more:\n" };
        format!("# The least rules that this project needs, from `understudy rbac`.\n{warning}{marks}")
    }
}

impl Naming {
    /// The role of this `kind`, and its binding.
    fn documents(&self, kind: &str, rules: &Rules) -> Vec<String> {
        let name = scalar(&self.name);
        let home = self.account.as_ref().filter(|_| kind == "Role");
        let home = home.map(|account| format!("  namespace: {}\n", scalar(&account.namespace))).unwrap_or_default();
        let head = |kind: &str| format!("apiVersion: {GROUP}/v1\nkind: {kind}\nmetadata:\n  name: {name}\n{home}");
        let binding = self.account.iter().map(|account| {
            let [account, namespace] = [&account.name, &account.namespace].map(|text| scalar(text));
            format!(
                "{}roleRef: {{apiGroup: {GROUP}, kind: {kind}, name: {name}}}\n\
                 subjects:\n  - {{kind: ServiceAccount, name: {account}, namespace: {namespace}}}\n",
                head(&format!("{kind}Binding"))
            )
        });
        std::iter::once(format!("{}rules:\n{}", head(kind), merged(rules))).chain(binding).collect()
    }
}

/// One rule for the resources of a group that have the same verbs.
fn merged(rules: &Rules) -> String {
    let mut resources: BTreeMap<(&str, Vec<&str>), Vec<String>> = BTreeMap::new();
    for (Resource { group, name, .. }, verbs) in &rules.0 {
        let verbs = VERBS.into_iter().filter(|verb| verbs.contains(verb)).collect();
        resources.entry((group, verbs)).or_default().push(scalar(name));
    }
    let mut merged: Vec<_> = resources.into_iter().collect();
    merged.sort_by(|((one, _), its), ((other, _), others)| (one, its).cmp(&(other, others)));
    let rule = |((group, verbs), names): &((&str, Vec<&str>), Vec<String>)| {
        format!(
            "  - apiGroups: [{}]\n    resources: [{}]\n    verbs: [{}]\n",
            scalar(group),
            names.join(", "),
            verbs.join(", ")
        )
    };
    merged.iter().map(rule).collect()
}

/// `text` as an item of a flow list, quoted if it has to be.
fn scalar(text: &str) -> String {
    let options = DumpOptions { width: Some(i32::MAX), ..DumpOptions::default() };
    let list =
        yaml::dump(&vec![text].into(), &options).ok().filter(|list| !text.is_empty() && list.lines().count() == 1);
    let item = list.as_deref().and_then(|list| list.strip_prefix('[')?.strip_suffix("]\n"));
    item.map_or_else(|| Value::from(text).to_compact_json(), str::to_owned)
}
