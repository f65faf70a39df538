//! Renders a task's keywords to the types that they stand for.

use std::time::Duration;

use nix::unistd::{Uid, User};

use super::Options;
use super::fault::Fault;
use super::scope::Scope;
use crate::playbook::{LOCAL_NAMES, Placed};
use crate::qualified::short_name;
use crate::template::{Compiled, Condition};
use crate::value::{Content, Map, OMIT, Text, Value};

type Keyword = Option<Placed<Compiled>>;

/// The longest time that a keyword can stand for: about a century, which no clock overflows on.
const LONGEST_SECONDS: f64 = 3e9;

impl Scope<'_, '_> {
    pub(super) async fn render(&self, placed: &Placed<Compiled>) -> Result<Value, Fault> {
        let rendered = self.templating(|engine, host| engine.render(&placed.value, host)).await;
        rendered.map_err(|error| self.template_fault(error, placed.into()))
    }

    pub(super) async fn holds(&self, condition: &Placed<Condition>) -> Result<bool, Fault> {
        let verdict = self.templating(|engine, host| engine.test(&condition.value, host)).await;
        verdict.map_err(|error| self.template_fault(error, condition.into()))
    }

    /// The first of `conditions` that does not hold. Those after it are not tested.
    pub(super) async fn first_false<'c>(
        &self,
        conditions: &'c [Placed<Condition>],
    ) -> Result<Option<&'c Condition>, Fault> {
        for condition in conditions {
            if !self.holds(condition).await? {
                return Ok(Some(&condition.value));
            }
        }
        Ok(None)
    }

    pub(super) async fn all_hold(&self, conditions: &[Placed<Condition>]) -> Result<bool, Fault> {
        Ok(self.first_false(conditions).await?.is_none())
    }

    async fn typed<T>(
        &self,
        keyword: &Keyword,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let Some(placed) = keyword else { return Ok(None) };
        let value = self.render(placed).await?;
        if value.is_null() || value == OMIT {
            return Ok(None);
        }
        read(&value).map(Some).ok_or_else(|| Fault::in_keyword(&placed.place, format!("`{value}` is not {expected}")))
    }

    pub(super) async fn flag(&self, keyword: &Keyword) -> Result<Option<bool>, Fault> {
        self.typed(keyword, "true or false", Value::to_flag).await
    }

    pub(super) async fn count(&self, keyword: &Keyword) -> Result<Option<u32>, Fault> {
        self.typed(keyword, "a number", |value| number(value).map(|count| count as u32)).await
    }

    pub(super) async fn seconds(&self, keyword: &Keyword) -> Result<Option<Duration>, Fault> {
        let read = |value: &Value| Duration::try_from_secs_f64(number(value)?.clamp(0.0, LONGEST_SECONDS)).ok();
        self.typed(keyword, "a number of seconds", read).await
    }

    pub(super) async fn texts(&self, keyword: &Keyword) -> Result<Vec<String>, Fault> {
        let read = |value: &Value| {
            Some(
                value
                    .as_list()
                    .map_or_else(|| vec![value.to_string()], |list| list.iter().map(Value::to_string).collect()),
            )
        };
        Ok(self.typed(keyword, "text", read).await?.unwrap_or_default())
    }

    /// Renders each of `layers` to a mapping, and lays it over those before.
    pub(super) async fn mappings(&self, layers: &[Placed<Compiled>]) -> Result<Map, Fault> {
        let mut all = Map::new();
        for layer in layers {
            match self.render(layer).await? {
                Value::Map(mapping) if all.is_empty() => all = mapping,
                Value::Map(mapping) => all.update(&mapping),
                other if other == OMIT || !other.is_truthy() => {}
                other => {
                    return Err(Fault::in_keyword(
                        &layer.place,
                        format!("this must be a mapping, not {}", other.type_name()),
                    ));
                }
            }
        }
        Ok(without_omitted(&all.clone().into()).and_then(|kept| kept.as_map().cloned()).unwrap_or(all))
    }

    /// Refuses what would have the task run on another host.
    pub(super) async fn check_host(&self) -> Result<(), Fault> {
        let keywords = &self.context.keywords;
        let is_local_connection = |name: &str| matches!(short_name(name), "local" | "smart" | "ssh");
        let allowed = |is_local: fn(&str) -> bool| move |value: &Value| is_local(&value.to_string()).then_some(());
        let only = "localhost, the only host that tasks run on";
        self.typed(&keywords.delegate_to, only, allowed(|host| LOCAL_NAMES.contains(&host))).await?;
        self.typed(
            &keywords.connection,
            "a connection to localhost, the only host that tasks run on",
            allowed(is_local_connection),
        )
        .await?;
        match self.context.written_vars().find_map(|vars| vars.definition("ansible_connection")) {
            Some(node) if !node.as_str().is_some_and(is_local_connection) => {
                Err(Fault::in_keyword(&node.place, format!("this connection does not lead to {only}")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses `become`, unless we are that user already.
    pub(super) async fn check_user(&self) -> Result<(), Fault> {
        let keywords = &self.context.keywords;
        let (Some(true), Some(placed)) = (self.flag(&keywords.escalate).await?, &keywords.escalate) else {
            return Ok(());
        };
        let wanted = self.texts(&keywords.become_user).await?.pop().unwrap_or_else(|| "root".into());
        if User::from_name(&wanted).ok().flatten().is_some_and(|user| user.uid == Uid::effective()) {
            return Ok(());
        }
        Err(Fault::in_keyword(&placed.place, format!("cannot become `{wanted}`: tasks run as the operator's own user")))
    }

    /// Whether `--tags` and `--skip-tags` leave the task in.
    pub(super) async fn is_selected(&self) -> bool {
        let mut tags = Vec::new();
        for tag in &self.context.tags {
            let written = Value::from(tag.clone());
            let rendered =
                self.templating(|engine, host| engine.render_value(&written, host)).await.unwrap_or(written.clone());
            tags.extend(rendered.items().chain([&rendered]).filter_map(Value::as_str).map(Text::from));
        }
        let is_selected = selects(self.run.options, &tags);
        // A task tagged `never` is not part of a whole run.
        if !is_selected && selects(&Options::default(), &tags) {
            self.run.services.cluster.caveats.note_incomplete();
        }
        is_selected
    }
}

fn number(value: &Value) -> Option<f64> {
    value.to_string().trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// `value` without the keys whose value is `omit`, at any depth; `None` if it has none.
fn without_omitted(value: &Value) -> Option<Value> {
    let cleaned = |value: &Value| without_omitted(value).unwrap_or_else(|| value.clone());
    (value.as_str().is_none() && value.holds(Content::Omit)).then(|| match value {
        Value::Map(map) => map
            .iter()
            .filter(|(_, value)| **value != OMIT)
            .map(|(key, value)| (key, cleaned(value)))
            .collect::<Map>()
            .into(),
        list => list.items().map(cleaned).collect(),
    })
}

fn selects(options: &Options, tags: &[Text]) -> bool {
    let has = |tag: &str| tags.iter().any(|own| own.as_str() == tag) || tag == "untagged" && tags.is_empty();
    let is_named = |asked: &String| match asked.as_str() {
        "all" => !has("never"),
        "tagged" => !tags.is_empty() && !has("never"),
        tag => has(tag),
    };
    let is_skipped = |refused: &String| match refused.as_str() {
        "all" => !has("always"),
        "tagged" => !tags.is_empty(),
        tag => has(tag),
    };
    let is_asked_for = if options.tags.is_empty() { !has("never") } else { options.tags.iter().any(is_named) };
    (has("always") || is_asked_for) && !options.skip_tags.iter().any(is_skipped)
}
