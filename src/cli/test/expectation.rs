//! What a case expects of the cluster, and how the cluster falls short of it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::case::Written;
use super::pattern;
use super::report::Finding;
use crate::cli::workbench::{Objects, diff};
use crate::cluster::{Error, ObjectRef};
use crate::secrets::MASK;
use crate::value::{Map, Value, map};

#[derive(Default)]
pub struct Expectation {
    /// Each is a pattern for one type: `{Ready: {status: "True"}}`.
    pub conditions: Vec<Written>,
    pub status: Option<Written>,
    pub objects: Vec<Written>,
    pub absent: Vec<Written>,
    /// Part of the error with which the last run failed.
    pub failure: Option<Written>,
    /// Part of the error with which the API server refused the write.
    pub refused: Option<Written>,
}

impl Expectation {
    pub fn allows_failure(&self) -> bool {
        self.failure.is_some() || self.conditions.iter().any(|wanted| wanted.value["Failure"]["status"] == "True")
    }

    /// Judges the conditions and the status. `resource` is null if it is gone.
    pub fn of_resource(&self, resource: &Value) -> Vec<Finding> {
        let conditions = conditions_by_type(resource);
        let of_condition = |wanted: &Written| {
            let kind = wanted.value.as_map()?.keys().next()?.to_string();
            let seen = pattern::cut(&wanted.value, &conditions);
            let mut finding = mismatch(wanted, &seen, "", &format!("the condition {kind}"))?;
            let note = conditions[&kind]["message"].as_str().filter(|message| !message.is_empty());
            finding.diagnostic.notes.extend(note.map(|message| format!("its message is: {message}")));
            Some(finding)
        };
        let of_status = |wanted: &Written| {
            mismatch(wanted, &pattern::cut(&wanted.value, &resource["status"]), "status", "the status")
        };
        self.conditions.iter().filter_map(of_condition).chain(self.status.iter().filter_map(of_status)).collect()
    }

    /// Judges `objects` and `absent`.
    pub async fn of_objects(&self, objects: &Objects) -> Vec<Finding> {
        let mut findings = Vec::new();
        for wanted in &self.objects {
            findings.extend(
                presence(wanted, objects).await.unwrap_or_else(|error| Some(Finding::at(&wanted.place, error))),
            );
        }
        for unwanted in &self.absent {
            match select(&unwanted.value, objects).await {
                Ok(found) => {
                    findings.extend(found.first().map(|it| Finding::at(&unwanted.place, format!("{it} exists"))))
                }
                Err(error) => findings.push(Finding::at(&unwanted.place, error)),
            }
        }
        findings
    }
}

/// The objects that match `pattern`.
pub async fn select(pattern: &Value, objects: &Objects) -> Result<Vec<ObjectRef>, Error> {
    let (target, candidates) = candidates(pattern, objects).await?;
    let matching = candidates.iter().filter(|candidate| pattern::matches(pattern, candidate));
    Ok(matching.map(|object| ObjectRef::of(&target.kind, object)).collect())
}

/// The object that `pattern` names, or all of its kind in its namespace if it names none.
async fn candidates(pattern: &Value, objects: &Objects) -> Result<(ObjectRef, Vec<Value>), Error> {
    let target = objects.locate(pattern).await?;
    let mut found = match target.name.is_empty() {
        true => objects.list(&target.kind, &target.namespace).await?,
        false => Vec::from_iter(objects.get(&target).await?),
    };
    for object in &mut found {
        // Discovery knows a kind by other names too, and a pattern that uses one must not silently match nothing.
        ["apiVersion", "kind"].into_iter().for_each(|field| object.set(field, &pattern[field]));
        if target.kind.is("", "Secret") {
            object.set("stringData", decoded(&object["data"]));
        }
    }
    Ok((target, found))
}

async fn presence(wanted: &Written, objects: &Objects) -> Result<Option<Finding>, Error> {
    let (target, candidates) = candidates(&wanted.value, objects).await?;
    let Some((object, mut seen)) = pattern::nearest(&wanted.value, candidates.iter()) else {
        return Ok(Some(Finding::at(&wanted.place, missing(&target, objects).await?)));
    };
    if target.kind.is("", "Secret") {
        hide_values(&mut seen, &wanted.value);
    }
    Ok(mismatch(wanted, &seen, "", &ObjectRef::of(&target.kind, object).to_string()))
}

async fn missing(target: &ObjectRef, objects: &Objects) -> Result<String, Error> {
    if target.name.is_empty() {
        return Ok(format!("there is no {}", target.kind.name));
    }
    let others = objects.list(&target.kind, &target.namespace).await?;
    let others: Vec<String> = others.iter().take(10).map(|other| other["metadata"]["name"].to_string()).collect();
    let only = if others.is_empty() { String::new() } else { format!(", only {}", others.join(", ")) };
    Ok(format!("there is no {target}{only}"))
}

fn mismatch(wanted: &Written, seen: &Value, path: &str, subject: &str) -> Option<Finding> {
    (pattern::distance(&wanted.value, seen) > 0).then(|| Finding {
        detail: diff::render(path, &wanted.value, seen),
        ..Finding::at(&wanted.place, format!("{subject} is not as expected (- expected, + found)"))
    })
}

/// A condition that speaks of an older spec gets a status that matches nothing.
fn conditions_by_type(resource: &Value) -> Value {
    let entry = |condition: &Value| {
        let (mut status, observed) = (condition["status"].to_string(), &condition["observedGeneration"]);
        if observed.is_truthy() && *observed != resource["metadata"]["generation"] {
            status = format!("{status}, of generation {observed}");
        }
        let fields = map! { "status" => status, "reason" => &condition["reason"], "message" => &condition["message"] };
        (condition["type"].clone(), fields)
    };
    resource["status"]["conditions"].items().map(entry).collect::<Map>().into()
}

/// A Secret's `data` as text.
pub fn decoded(data: &Value) -> Map {
    let text =
        |encoded: &Value| Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded.as_str()?).ok()?).into_owned());
    data.as_map().into_iter().flat_map(Map::iter).map(|(key, encoded)| (key, text(encoded))).collect()
}

/// Masks each value of a Secret that is not the one in the case's own file.
fn hide_values(seen: &mut Value, pattern: &Value) {
    for field in ["data", "stringData"] {
        let Some(values) = seen[field].as_map() else { continue };
        let is_known = |key: &Value, value: &Value| value.is_null() || *value == pattern[field][&key.to_string()];
        let hide = |(key, value): (&Value, &Value)| {
            (key.clone(), if is_known(key, value) { value.clone() } else { MASK.into() })
        };
        let hidden: Map = values.iter().map(hide).collect();
        seen.set(field, hidden);
    }
}
