//! What a value holds at any depth. Collections remember it, so that asking again does not walk them.

use super::{OMIT, Value};

/// The bytes that one item of a collection counts for, besides its text.
const ITEM_SIZE: u32 = 32;

/// A kind of thing that a value may hold.
#[derive(Clone, Copy, Debug)]
pub enum Content {
    /// A string, not a key, that rendering could change.
    Template,
    SafeText,
    UnsafeText,
    Omit,
    Tuple,
    /// Anything whose `repr` is not a Python literal: a date, an infinity, an object, a sealed vault.
    Opaque,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    counts: [u32; 6],
    /// Roughly the bytes that the value would take if nothing in it were shared.
    pub size: u32,
    /// How many collections deep it goes.
    pub depth: u32,
}

impl Summary {
    pub(super) const EMPTY_COLLECTION: Summary = Summary { counts: [0; 6], size: 0, depth: 1 };

    pub fn count(&self, content: Content) -> u32 {
        self.counts[content as usize]
    }

    fn noting(mut self, content: Content, present: bool) -> Summary {
        self.counts[content as usize] = self.count(content).saturating_add(present.into());
        self
    }

    /// The summary of a collection after `item` is added to it.
    pub(super) fn with(mut self, item: Summary) -> Summary {
        self.counts.iter_mut().zip(item.counts).for_each(|(count, more)| *count = count.saturating_add(more));
        self.size = self.size.saturating_add(item.size).saturating_add(ITEM_SIZE);
        self.depth = self.depth.max(item.depth + 1);
        self
    }

    pub(super) fn with_entry(self, key: &Value, value: &Value) -> Summary {
        self.with(key.key_summary()).with(value.summary())
    }

    /// Which of a collection's items hold `content`. The search is from the end, where a growing one has them.
    pub(super) fn holders(
        self,
        content: Content,
        items: impl DoubleEndedIterator<Item = Summary> + ExactSizeIterator,
    ) -> Vec<usize> {
        let (mut found, mut left) = (Vec::new(), self.count(content));
        let mut items = items.map(|item| item.count(content)).enumerate().rev().filter(|(_, here)| *here > 0);
        while left > 0
            && let Some((index, here)) = items.next()
        {
            found.push(index);
            // A count that overflowed says only that there are more.
            left = if left == u32::MAX { left } else { left - here };
        }
        found
    }

    /// The summary of a collection after `old` gives way to `new`, if that can be known without a walk.
    pub(super) fn replacing(mut self, old: Summary, new: Summary) -> Option<Summary> {
        if self.size == u32::MAX || old.depth > new.depth {
            return None;
        }
        self.counts.iter_mut().zip(old.counts).for_each(|(count, gone)| *count -= gone);
        self.size -= old.size + ITEM_SIZE;
        Some(self.with(new))
    }
}

impl Value {
    pub fn summary(&self) -> Summary {
        let sized = |bytes: usize| Summary { size: bytes.try_into().unwrap_or(u32::MAX), ..Summary::default() };
        match self {
            Value::Null | Value::Bool(_) | Value::Int(_) => sized(0),
            Value::Float(number) => sized(0).noting(Content::Opaque, !number.is_finite()),
            Value::Str(text) => sized(text.len())
                .noting(if text.is_unsafe() { Content::UnsafeText } else { Content::SafeText }, true)
                .noting(Content::Template, text.is_template())
                .noting(Content::Omit, text.as_str() == OMIT),
            // Bytes cannot carry the mark, so the text that is made from them is never trusted.
            Value::Bytes(bytes) => sized(bytes.len()).noting(Content::UnsafeText, true),
            Value::List(list) => list.summary(),
            Value::Tuple(list) => list.summary().noting(Content::Tuple, true),
            Value::Map(map) => map.summary(),
            Value::Object(object) => {
                let Summary { size, depth, .. } = object.contents().map(|list| list.summary()).unwrap_or_default();
                Summary { size, depth, ..sized(0) }.noting(Content::Opaque, true)
            }
            Value::Date(_) | Value::DateTime(..) | Value::Duration(_) | Value::Vault(_) => {
                sized(0).noting(Content::Opaque, true)
            }
        }
    }

    /// Keys are neither rendered nor omitted, and stay tuples.
    pub(super) fn key_summary(&self) -> Summary {
        let mut summary = self.summary();
        for content in [Content::Template, Content::Omit, Content::Tuple] {
            summary.counts[content as usize] = 0;
        }
        summary
    }

    pub fn holds(&self, content: Content) -> bool {
        self.summary().count(content) > 0
    }

    /// The same value with every string, keys too, marked as data that is never evaluated.
    pub fn into_unsafe(self) -> Value {
        match self {
            Value::Str(text) => Value::Str(text.into_unsafe()),
            Value::List(list) => Value::List(list.rewrite(Content::SafeText, Value::into_unsafe)),
            Value::Tuple(list) => Value::Tuple(list.rewrite(Content::SafeText, Value::into_unsafe)),
            Value::Map(map) => Value::Map(map.into_unsafe()),
            other => other,
        }
    }

    /// The same value with lists for its tuples.
    pub fn without_tuples(self) -> Value {
        match self {
            Value::List(list) | Value::Tuple(list) => Value::List(list.rewrite(Content::Tuple, Value::without_tuples)),
            Value::Map(map) => Value::Map(map.rewrite(Content::Tuple, Value::without_tuples)),
            other => other,
        }
    }

    /// An equal value that shares no collection with this one, or within itself.
    pub fn unshared(&self) -> Value {
        match self {
            Value::List(list) => Value::List(list.iter().map(Value::unshared).collect()),
            Value::Tuple(list) => Value::Tuple(list.iter().map(Value::unshared).collect()),
            Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key, value.unshared())).collect()),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::value::{List, Map, Text, map};

    fn any_item(random: &mut StdRng) -> Value {
        match random.random_range(0..7) {
            0 => "{{ x }}".into(),
            1 => Text::from("{{ x }}").into_unsafe().into(),
            2 => OMIT.into(),
            3 => f64::INFINITY.into(),
            4 => Value::Tuple(List::from_iter([any_item(random)])),
            5 => map! { "k" => any_item(random) }.into(),
            _ => random.random_range(0..9).into(),
        }
    }

    /// Earlier states are kept, so the collections are shared and grow into trees.
    #[test]
    fn a_remembered_summary_is_the_one_that_a_walk_gives() {
        let random = &mut StdRng::seed_from_u64(1);
        let (mut list, mut map, mut states) = (List::new(), Map::new(), Vec::new());
        for _ in 0..600 {
            let key = format!("k{}", random.random_range(0..120));
            match random.random_range(0..12) {
                0 if !list.is_empty() => drop((list.remove(random.random_range(0..list.len())), map.remove(&key))),
                1 if !list.is_empty() => list.set(random.random_range(0..list.len()), any_item(random)),
                2 => *map.entry(&key) = any_item(random),
                _ => list.extend([any_item(random)].into_iter().chain(map.insert(key, any_item(random)))),
            }
            let state = Value::from(vec![Value::from(list.clone()), map.clone().into()]);
            assert_eq!(state.summary(), state.unshared().summary());
            states.push(state);
        }
        for state in states.into_iter().step_by(20) {
            let marked = state.clone().into_unsafe();
            assert_eq!((&marked, marked.summary()), (&state, marked.unshared().summary()));
            assert!(!marked.holds(Content::SafeText) && !state.without_tuples().unshared().holds(Content::Tuple));
        }
    }
}
