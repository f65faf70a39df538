//! A file of cases, read into checked types. `docs/testing.md` describes the format.

use std::path::Path;
use std::time::Duration;

use super::expectation::Expectation;
use super::pattern;
use crate::cli::workbench::Manifest;
use crate::diagnostic::{Diagnostic, Place};
use crate::operator::watches::Fields;
use crate::settings::Settings;
use crate::value::{Map, Value, map};
use crate::yaml::{self, Node};

/// In any text of a case, this stands for the case's namespace.
const NAMESPACE: &str = "$NAMESPACE";

pub struct Case {
    pub name: String,
    pub place: Place,
    pub namespace: String,
    /// The CRDs among what is given. They outlast the case.
    pub definitions: Vec<Manifest>,
    pub given: Vec<Written>,
    pub resource: Written,
    pub expect: Expectation,
    pub steps: Vec<Step>,
    pub after_deletion: Expectation,
    pub simulate: bool,
    pub timeout: Option<Duration>,
}

/// An object or a pattern, and where the case has it.
#[derive(Clone)]
pub struct Written {
    pub place: Place,
    pub value: Value,
}

pub struct Step {
    pub name: Option<String>,
    pub place: Place,
    pub action: Action,
    pub expect: Expectation,
}

pub enum Action {
    Apply(Vec<Written>),
    /// `target` has only a kind, and a name or labels.
    Patch {
        target: Written,
        patch: Value,
    },
    Delete(Written),
}

/// Adds the file's case, or list of cases, to `cases`.
pub fn read_file(file: &Path, cases: &mut Vec<Case>) -> Result<(), Diagnostic> {
    let root = yaml::load_file(file, &Settings::default())?;
    let first = cases.len();
    for node in one_or_more(&root) {
        let reader = Reader { file, namespace: format!("test-{}", cases.len() + 1) };
        let case = reader.case(node)?;
        if let Some(namesake) = cases[first..].iter().find(|earlier| earlier.name == case.name) {
            let message = format!("two cases are called `{}`", case.name);
            return Err(Diagnostic::at(&case.place, message).with_note(format!("the first is at {}", namesake.place)));
        }
        cases.push(case);
    }
    Ok(())
}

fn one_or_more(node: &Node) -> &[Node] {
    node.as_sequence().unwrap_or(if node.is_null() { &[] } else { std::slice::from_ref(node) })
}

struct Reader<'a> {
    file: &'a Path,
    namespace: String,
}

impl Reader<'_> {
    fn case(mut self, node: &Node) -> Result<Case, Diagnostic> {
        let mut fields = Fields::of(node, "a case")?;
        let (name, given, resource) = (fields.text("name")?, fields.list("given")?, fields.get("resource"));
        let (expect, steps, after_deletion) =
            (fields.get("expect"), fields.list("steps")?, fields.get("afterDeletion"));
        let (simulate, timeout) = (fields.flag("simulate", true)?, fields.duration("timeout")?);
        fields.refuse_unknown()?;

        let needs = |field| Diagnostic::at(&node.place, format!("a case needs a `{field}`"));
        let name = name.ok_or_else(|| needs("name"))?;
        let resource = self.resource(resource.ok_or_else(|| needs("resource"))?)?;
        let (definitions, given): (Vec<_>, Vec<_>) =
            self.objects(given)?.into_iter().partition(|(_, manifest)| manifest.is_definition());
        let mut expected = expect.and_then(Node::as_mapping).into_iter().flatten().map(|(key, _)| key);
        let besides_refusal = expected.find(|key| key.as_str() != Some("refused"));
        let expect = self.expectation(expect)?;
        if let Some(step) = besides_refusal.or(steps.first()).or(after_deletion).filter(|_| expect.refused.is_some()) {
            return Err(Diagnostic::at(&step.place, "nothing can follow a resource that is refused"));
        }
        Ok(Case {
            name,
            place: node.place.clone(),
            definitions: definitions.into_iter().map(|(_, manifest)| manifest).collect(),
            given: given.into_iter().map(written).collect(),
            expect,
            steps: steps.iter().map(|step| self.step(step, &resource.value)).collect::<Result<_, _>>()?,
            after_deletion: after_deletion.map(|node| self.after_deletion(node)).transpose()?.unwrap_or_default(),
            resource,
            simulate,
            timeout,
            namespace: self.namespace,
        })
    }

    /// A namespace that the resource names becomes the case's.
    fn resource(&mut self, node: &Node) -> Result<Written, Diagnostic> {
        let only = |reader: &Self| match <[_; 1]>::try_from(reader.objects(std::slice::from_ref(node))?) {
            Ok([only]) => Ok(written(only)),
            Err(all) => Err(Diagnostic::at(&node.place, format!("`resource` must be one object, not {}", all.len()))),
        };
        if let Some(namespace) = only(self)?.value["metadata"]["namespace"].as_str() {
            self.namespace = namespace.to_owned();
        }
        only(self)
    }

    /// Each node is an object, or the path of a file of them.
    fn objects(&self, nodes: &[Node]) -> Result<Vec<(Place, Manifest)>, Diagnostic> {
        let mut objects = Vec::new();
        for node in nodes {
            let found = match node.as_str() {
                Some(path) => Manifest::read(&self.file.with_file_name(path)),
                None => Manifest::new(self.file, node.to_value()).map(|manifest| vec![manifest]),
            };
            for manifest in found.map_err(|error| error.or_at(&node.place))? {
                objects.push((node.place.clone(), Manifest { object: self.resolve(&manifest.object), ..manifest }));
            }
        }
        Ok(objects)
    }

    /// `value` with the namespace filled in, and with the keys and times that it has as JSON.
    fn resolve(&self, value: &Value) -> Value {
        match value {
            Value::Str(text) => text.replace(NAMESPACE, &self.namespace).into(),
            Value::List(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Map(pairs) => {
                let name = |key: &Value| key.as_str().map_or_else(|| bare_json(key), str::to_owned);
                pairs.iter().map(|(key, item)| (name(key), self.resolve(item))).collect::<Map>().into()
            }
            Value::Date(_) | Value::DateTime(..) => bare_json(value).replace("+00:00", "Z").into(),
            other => other.clone(),
        }
    }

    fn written(&self, node: &Node) -> Written {
        Written { place: node.place.clone(), value: self.resolve(&node.to_value()) }
    }

    fn step(&self, node: &Node, resource: &Value) -> Result<Step, Diagnostic> {
        let mut fields = Fields::of(node, "a step")?;
        let (name, expect) = (fields.text("name")?, fields.get("expect"));
        let actions = (fields.get("apply"), fields.get("patch"), fields.get("delete"));
        fields.refuse_unknown()?;
        let action = match actions {
            (Some(nodes), None, None) => {
                Action::Apply(self.objects(one_or_more(nodes))?.into_iter().map(written).collect())
            }
            (None, Some(patch), None) => self.patch(patch, resource)?,
            (None, None, Some(target)) => Action::Delete(self.selector(target, "`delete`")?),
            _ => return Err(Diagnostic::at(&node.place, "a step needs exactly one of `apply`, `patch` and `delete`")),
        };
        Ok(Step { name, place: node.place.clone(), action, expect: self.expectation(expect)? })
    }

    /// One with no `kind` is for the case's resource.
    fn patch(&self, node: &Node, resource: &Value) -> Result<Action, Diagnostic> {
        Fields::of(node, "`patch`")?;
        let Written { place, value: patch } = self.written(node);
        let named = if patch["kind"].is_null() { resource } else { &self.object_pattern(node)?.value };
        let chooser = if named["metadata"]["name"].is_null() { "labels" } else { "name" };
        let metadata = ["namespace", chooser].into_iter().filter_map(|key| Some((key, named["metadata"].get(key)?)));
        let value = map! { "apiVersion" => &named["apiVersion"], "kind" => &named["kind"], "metadata" => metadata.collect::<Map>() };
        Ok(Action::Patch { target: Written { place, value: value.into() }, patch })
    }

    /// A pattern that only names objects. A stray field would make it match nothing, and `absent` hold for ever.
    fn selector(&self, node: &Node, what: &'static str) -> Result<Written, Diagnostic> {
        let mut fields = Fields::of(node, what)?;
        let [_, _, metadata] = ["apiVersion", "kind", "metadata"].map(|name| fields.get(name));
        fields.refuse_unknown()?;
        if let Some(metadata) = metadata {
            let mut fields = Fields::of(metadata, "the `metadata` that selects objects")?;
            let labels = fields.text("name").and(fields.text("namespace")).and(fields.mapping("labels"))?;
            if let Some((_, value)) = labels.iter().find(|(_, value)| value.to_value().as_number().is_some()) {
                return Err(Diagnostic::at(&value.place, "a label's value is text: put it in quotes"));
            }
            fields.refuse_unknown()?;
        }
        self.object_pattern(node)
    }

    fn object_pattern(&self, node: &Node) -> Result<Written, Diagnostic> {
        if ["apiVersion", "kind"].iter().any(|field| node.get(field).and_then(Node::as_str).is_none()) {
            return Err(Diagnostic::at(&node.place, "an object needs an apiVersion and a kind"));
        }
        self.pattern(node)
    }

    fn pattern(&self, node: &Node) -> Result<Written, Diagnostic> {
        let written = self.written(node);
        pattern::check(&written.value).map_err(|cause| Diagnostic::at(&node.place, cause))?;
        Ok(written)
    }

    fn expectation(&self, node: Option<&Node>) -> Result<Expectation, Diagnostic> {
        let Some(node) = node else { return Ok(Expectation::default()) };
        let mut fields = Fields::of(node, "`expect`")?;
        let conditions = fields.mapping("conditions")?.iter().map(|(kind, wanted)| self.condition(kind, wanted));
        let expectation = Expectation {
            conditions: conditions.collect::<Result<_, _>>()?,
            status: fields
                .get("status")
                .map(|node| Fields::of(node, "`status`").and(self.pattern(node)))
                .transpose()?,
            failure: self.excerpt(&mut fields, "failure")?,
            refused: self.excerpt(&mut fields, "refused")?,
            ..self.objects_expected(&mut fields)?
        };
        fields.refuse_unknown().map(|()| expectation)
    }

    fn after_deletion(&self, node: &Node) -> Result<Expectation, Diagnostic> {
        let mut fields = Fields::of(node, "`afterDeletion`")?;
        let expectation = self.objects_expected(&mut fields)?;
        fields.refuse_unknown().map(|()| expectation)
    }

    fn objects_expected(&self, fields: &mut Fields<'_>) -> Result<Expectation, Diagnostic> {
        let objects = fields.list("objects")?.iter().map(|node| self.object_pattern(node));
        let absent = fields.list("absent")?.iter().map(|node| self.selector(node, "an entry of `absent`"));
        Ok(Expectation {
            objects: objects.collect::<Result<_, _>>()?,
            absent: absent.collect::<Result<_, _>>()?,
            ..Expectation::default()
        })
    }

    /// Part of a message.
    fn excerpt(&self, fields: &mut Fields<'_>, name: &'static str) -> Result<Option<Written>, Diagnostic> {
        let Some(node) = fields.get(name) else { return Ok(None) };
        if node.as_str().is_none_or(str::is_empty) {
            return Err(Diagnostic::at(
                &node.place,
                format!("`{name}` must be a part of the message that is expected"),
            ));
        }
        Ok(Some(self.written(node)))
    }

    /// As the pattern `{TYPE: {status: "True", ...}}`.
    fn condition(&self, kind: &Node, node: &Node) -> Result<Written, Diagnostic> {
        let mut wanted = self.pattern(node)?.value;
        if node.as_mapping().is_some() {
            let mut fields = Fields::of(node, "a condition")?;
            let _ = ["status", "reason", "message"].map(|name| fields.get(name));
            fields.refuse_unknown()?;
        } else if !node.is_null() {
            wanted = map! { "status" => wanted }.into();
        }
        if let Some(status) = wanted.get("status").filter(|status| **status != "Unknown") {
            let wrong =
                || Diagnostic::at(&node.place, format!("a condition is true, false or Unknown, not `{status}`"));
            let flag = status.to_flag().ok_or_else(wrong)?;
            wanted.set("status", if flag { "True" } else { "False" });
        }
        Ok(Written { place: kind.place.clone(), value: map! { kind.to_value().to_string() => wanted }.into() })
    }
}

fn written((place, manifest): (Place, Manifest)) -> Written {
    Written { place, value: manifest.object }
}

fn bare_json(scalar: &Value) -> String {
    scalar.to_compact_json().trim_matches('"').to_owned()
}
