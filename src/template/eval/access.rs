//! Looking into values: attributes, items, iteration and comparison.

use std::sync::atomic::Ordering;

use super::objects::{Cycler, Loop, Namespace, Native};
use super::undefined::{Undefined, is_undefined, require};
use super::{Render, Variables, functions};
use crate::template::python::{dates, sequence};
use crate::template::syntax::tree::Comparison;
use crate::template::{Error, methods};
use crate::value::{List, Value};

impl Render<'_> {
    /// `base[key]`, which is undefined if there is none.
    pub fn item(&self, base: &Value, key: &Value) -> Result<Value, Error> {
        Ok(self.find_item(base, key)?.unwrap_or_else(|| Undefined::member(base, key, None)))
    }

    /// `base.name`: an attribute or method, or else an item.
    pub(super) fn find_attribute(&self, base: &Value, name: &Value) -> Result<Option<Value>, Error> {
        self.own_attribute(base, name)?.map_or_else(|| self.own_item(base, name), |found| Ok(Some(found)))
    }

    /// `base[key]`: an item, or else an attribute or method.
    pub(super) fn find_item(&self, base: &Value, key: &Value) -> Result<Option<Value>, Error> {
        self.own_item(base, key)?.map_or_else(|| self.own_attribute(base, key), |found| Ok(Some(found)))
    }

    pub fn own_item(&self, base: &Value, key: &Value) -> Result<Option<Value>, Error> {
        if is_undefined(base) {
            return Ok(Some(base.clone()));
        }
        let found = match (require(base)?, base.as_object::<Variables>()) {
            (_, Some(variables)) => self.variable_in(*variables, require(key)?)?,
            (Value::Map(map), _) => map.get_key(require(key)?).cloned(),
            (other, _) => sequence::index(key).ok().and_then(|index| sequence::item(other, index)),
        };
        Ok(found.map(|value| self.latest(value)))
    }

    pub fn own_attribute(&self, base: &Value, name: &Value) -> Result<Option<Value>, Error> {
        let Some(name) = name.as_str() else { return Ok(None) };
        if let Some(entry) = methods::find(base, name).or_else(|| functions::method(base, name)) {
            return Ok(Some(Value::object(Native { entry, receiver: List::from_iter([base]) })));
        }
        if let Some(Namespace(frame)) = base.as_object() {
            let frames = self.frames.borrow();
            return Ok(frames.get(frames.find(*frame)?, name));
        }
        Ok(match (base, name) {
            // The two parts of one of `groupby`'s groups.
            (Value::Tuple(group), "grouper" | "list") if group.len() == 2 => {
                Some(group[usize::from(name == "list")].clone())
            }
            (Value::Object(_), "current") => base
                .as_object::<Cycler>()
                .map(|cycler| cycler.items[cycler.position.load(Ordering::Relaxed) % cycler.items.len()].clone()),
            (Value::Object(_), _) => base.as_object::<Loop>().and_then(|each| loop_attribute(each, name)),
            _ => dates::attribute(base, name),
        })
    }

    /// What a `for` over `value` visits.
    pub fn iterate(&self, value: Value) -> Result<List, Error> {
        sequence::iterate(&self.opened(value)?)
    }

    pub fn compare(&self, comparison: Comparison, left: &Value, right: &Value) -> Result<bool, Error> {
        if matches!(comparison, Comparison::In | Comparison::NotIn) {
            return Ok(self.contains(right, left)? == (comparison == Comparison::In));
        }
        let (left, right) = (self.plain(left.clone())?, self.plain(right.clone())?);
        self.spend_on(&left)?;
        Ok(match comparison {
            Comparison::Less => left.is_less(&right)?,
            Comparison::LessOrEqual => left.is_less(&right)? || left == right,
            Comparison::Greater => !left.is_less(&right)? && right.is_less(&left)?,
            Comparison::GreaterOrEqual => !left.is_less(&right)? && (right.is_less(&left)? || left == right),
            _ => sequence::equal(&left, &right) == (comparison == Comparison::Equal),
        })
    }

    fn contains(&self, container: &Value, wanted: &Value) -> Result<bool, Error> {
        match (require(container)?, container.as_object::<Variables>()) {
            (_, Some(variables)) => Ok(self.variable_in(*variables, require(wanted)?)?.is_some()),
            (Value::Map(map), _) => Ok(map.get_key(&sequence::key(wanted.clone())?).is_some()),
            (Value::Str(text), _) => match require(wanted)? {
                Value::Str(part) => self.spend_on(container).map(|()| text.contains(part.as_str())),
                other => Err(Error::failed(format!("only text can be `in` text, not a '{}'", other.type_name()))),
            },
            _ => {
                self.spend_on(container)?;
                let items = sequence::iterate(&self.plain(container.clone())?)?;
                let wanted = if items.is_empty() { return Ok(false) } else { self.plain(wanted.clone())? };
                Ok(items.iter().any(|item| *item == wanted))
            }
        }
    }
}

fn loop_attribute(each: &Loop, name: &str) -> Option<Value> {
    let (index, length) = (each.index, each.items.len());
    Some(match name {
        "index" => (index + 1).into(),
        "index0" => index.into(),
        "revindex" => (length - index).into(),
        "revindex0" => (length - index - 1).into(),
        "first" => (index == 0).into(),
        "last" => (index + 1 == length).into(),
        "length" => length.into(),
        "depth" => (each.depth + 1).into(),
        "depth0" => each.depth.into(),
        "previtem" => each.items.get(index.checked_sub(1)?)?.clone(),
        "nextitem" => each.items.get(index + 1)?.clone(),
        _ => return None,
    })
}
