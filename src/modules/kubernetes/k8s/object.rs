//! One definition of a `k8s` task, from finding its kind to its entry in the result.

use super::validate;
use super::write::{Outcome, Writer};
use crate::cluster::{ObjectRef, Selector, Session};
use crate::modules::kubernetes::compare::{self, Comparison, NOT_MEANINGFUL};
use crate::modules::kubernetes::failure::unreadable;
use crate::modules::kubernetes::hidden::Hidden;
use crate::modules::kubernetes::wait::{Waited, Waiter};
use crate::modules::kubernetes::{hash, target};
use crate::modules::{Call, Change, Failure};
use crate::value::{Map, Value, map};

struct Step<'a> {
    call: &'a Call<'a>,
    session: &'a Session,
    object: ObjectRef,
    hidden: Hidden,
    changes: &'a mut Vec<Change>,
    result: Map,
    warnings: Vec<String>,
}

pub async fn converge(
    call: &Call<'_>,
    session: &Session,
    mut definition: Value,
    changes: &mut Vec<Change>,
) -> Result<Map, Failure> {
    let is_deletion = call.args.text("state") == "absent";
    let name =
        definition["kind"].as_str().ok_or_else(|| Failure::new("neither the definition nor the task gives a kind"))?;
    let kind = session.kind(definition["apiVersion"].as_str().unwrap_or("v1"), name, !is_deletion).await?;
    session.learn_secrets(&kind, &definition);
    definition.set("kind", kind.name.clone());
    definition.set("apiVersion", kind.api_version.clone());
    if call.args.flag("append_hash") && (kind.is("", "ConfigMap") || kind.is("", "Secret")) {
        let name = hash::hashed_name(&definition).map_err(Failure::new)?;
        definition.map_at("metadata").set("name", name);
    }
    let (object, hidden) = (ObjectRef::of(&kind, &definition), Hidden::from_args(&call.args));
    if !object.name.is_empty() {
        session.touch(&object);
        // An object that was created with an owner keeps it, but its task now wants it to outlive the resource.
        let prune = call.args.get("owned").filter(|owned| !owned.is_truthy()).or(call.args.get("prune"));
        prune.iter().for_each(|prune| session.ask_prune(&object, prune.is_truthy()));
    }
    let result = map! { "changed" => false, "result" => Map::new() };
    let mut step = Step { call, session, object, hidden, changes, result, warnings: Vec::new() };
    let waited = if is_deletion { step.remove().await? } else { step.establish(&definition).await? };
    step.conclude(waited)
}

impl Step<'_> {
    fn writer(&self) -> Writer<'_> {
        Writer { call: self.call, session: self.session }
    }

    fn waiter(&self) -> Option<Waiter<'_>> {
        Waiter::if_asked(self.call, self.session).filter(|_| !self.call.check_mode)
    }

    fn is_owner(&self, reference: &Value) -> bool {
        self.session.owner().is_some_and(|owner| reference["uid"] == owner.uid.as_str())
    }

    async fn remove(&mut self) -> Result<Option<Waited>, Failure> {
        self.result.insert("method", "delete");
        let by_name = !self.object.name.is_empty();
        if !by_name && self.call.args.strings("label_selectors").is_empty() {
            return Ok(None);
        }
        let query = target::query(&self.object, &self.call.args);
        let mut answers = Vec::new();
        for existing in self.session.find_all(&query).await.map_err(unreadable)? {
            let object = ObjectRef::of(&self.object.kind, &existing);
            if let Some(answer) = self.writer().delete(&object, &existing).await? {
                if existing["metadata"]["ownerReferences"]
                    .items()
                    .any(|owner| owner["controller"].is_truthy() && !self.is_owner(owner))
                {
                    self.session.caveats.note_unrepeatable("deleted an object that its controller replaces");
                }
                let is_news = existing["metadata"]["deletionTimestamp"].is_null();
                self.changes.extend(compare::deleted(&object).filter(|_| is_news));
                answers.push(self.hidden.prune(answer));
            }
        }
        if let Some(first) = answers.first().cloned() {
            self.result.update(&map! { "changed" => true, "result" => if by_name { first } else { answers.into() } });
        }
        let Some(waiter) = self.waiter() else { return Ok(None) };
        waiter.until(&query, <[Value]>::is_empty).await.map(Some)
    }

    async fn establish(&mut self, definition: &Value) -> Result<Option<Waited>, Failure> {
        if !self.is_selected(definition)? {
            return Ok(None);
        }
        self.warnings = validate::check(self.call, self.session, &self.object, definition).await?;
        let Outcome { method, before, after, warnings } = self.writer().establish(&self.object, definition).await?;
        self.warnings.extend(warnings);
        self.result.update(&method.map(|method| map! { "method" => method }).unwrap_or_default());
        let Some(mut after) = after else { return Ok(None) };

        self.object = ObjectRef::of(&self.object.kind, &after);
        let change = match &before {
            Some(before) => compare::updated(&self.object, before, &after),
            None => compare::created(&self.object),
        };
        if !self.call.check_mode {
            self.session.declare(&self.object, &after);
            change.iter().for_each(|change| self.session.note_update(&self.object, &change.fields));
        }
        self.changes.extend(change);
        let waited = match self.waiter() {
            Some(waiter) => Some(waiter.until_ready(&self.object).await?),
            None => None,
        };
        after = waited.as_ref().and_then(|waited| waited.objects.first().cloned()).unwrap_or(after);
        self.report(before.as_ref(), after);
        Ok(waited)
    }

    fn is_selected(&mut self, definition: &Value) -> Result<bool, Failure> {
        let text = self.call.args.strings("label_selectors").join(",");
        let selector =
            Selector::parse(&text).ok_or_else(|| Failure::new(format!("{text:?} is not a valid label selector")))?;
        let labels = &definition["metadata"]["labels"];
        if text.is_empty() || (labels.is_truthy() && selector.matches(labels)) {
            return Ok(true);
        }
        let (ObjectRef { kind, name, .. }, namespace) = (&self.object, &definition["metadata"]["namespace"]);
        let resource = format!("kind={},name={name},namespace={namespace}", kind.name);
        self.result.insert("msg", format!("resource '{resource}' filtered by label_selectors."));
        Ok(false)
    }

    fn report(&mut self, before: Option<&Value>, after: Value) {
        let comparison = before.map(|before| Comparison::new(before, &after, &self.hidden));
        self.result.insert("changed", comparison.as_ref().is_none_or(Comparison::changed));
        if comparison.as_ref().is_some_and(Comparison::only_counters_moved) {
            self.warnings.push(NOT_MEANINGFUL.into());
        }
        if self.call.diff_mode && (before.is_some() || self.result["method"] == "apply") {
            let comparison = comparison.unwrap_or_else(|| Comparison::new(&Map::new().into(), &after, &self.hidden));
            self.result.insert("diff", comparison.diff());
        }
        self.result.insert("result", self.hidden.prune(after));
    }

    fn conclude(mut self, waited: Option<Waited>) -> Result<Map, Failure> {
        if !self.warnings.is_empty() {
            self.result.insert("warnings", self.warnings);
        }
        let Some(waited) = waited else { return Ok(self.result) };
        self.result.insert("duration", waited.seconds);
        if waited.in_time {
            return Ok(self.result);
        }
        let ObjectRef { kind, name, .. } = &self.object;
        Err(waited
            .failure(&format!("\"{}\" \"{name}\": Timed out waiting on resource", kind.name))
            .with_result(self.result))
    }
}
