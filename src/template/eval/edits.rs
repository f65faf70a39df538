//! Editing in place (`append`, `update`, `pop`) over values that never change.
//!
//! A render keeps the latest state of each collection that it has edited, by identity. Whoever still holds an
//! earlier state is given the latest when they look. The table ends with the render, and so do the edits.

use foldhash::HashMap;

use super::Render;
use crate::template::{Error, limits};
use crate::value::{Identity, Value};

pub type Edits = HashMap<Identity, Value>;

impl Render<'_> {
    /// Applies `change` to the latest state of the collection `value`.
    pub fn edit<T>(&self, value: &Value, change: impl FnOnce(&mut Value) -> Result<T, Error>) -> Result<T, Error> {
        let identity = value.identity().ok_or_else(|| Error::failed("only a list or mapping can be edited"))?;
        let mut latest = self.edits.borrow_mut().remove(&identity).unwrap_or_else(|| value.clone());
        let outcome = change(&mut latest)?;
        latest.assume_identity(identity);
        self.edits.borrow_mut().insert(identity, limits::check_value(latest)?);
        Ok(outcome)
    }

    /// The latest state of `value` itself. Its items may still be earlier states.
    pub fn latest(&self, value: Value) -> Value {
        value.known_identity().and_then(|identity| self.edits.borrow().get(&identity).cloned()).unwrap_or(value)
    }

    /// The latest state of `value` and of everything in it.
    pub fn with_edits(&self, value: Value) -> Result<Value, Error> {
        if self.edits.borrow().is_empty() {
            return Ok(value);
        }
        self.refreshed(&value, 0)?.map_or(Ok(value), limits::check_value)
    }

    /// `None` if nothing in `value` has been edited since.
    fn refreshed(&self, value: &Value, depth: u32) -> Result<Option<Value>, Error> {
        let Some(address) = value.address() else { return Ok(None) };
        limits::check_depth(depth)?;
        self.spend(1)?;
        let latest = self.latest(value.clone());
        let mut fresh = latest.clone();
        match (&latest, &mut fresh) {
            _ if latest.summary().depth <= 1 => {}
            (Value::List(old) | Value::Tuple(old), Value::List(new) | Value::Tuple(new)) => {
                for (index, item) in old.iter().enumerate() {
                    self.refreshed(item, depth + 1)?.into_iter().for_each(|item| new.set(index, item));
                }
            }
            (Value::Map(old), Value::Map(new)) => {
                for (key, item) in old.iter() {
                    self.refreshed(item, depth + 1)?.and_then(|item| new.insert(key, item));
                }
            }
            _ => {}
        }
        if fresh.address() == Some(address) {
            return Ok(None);
        }
        latest.identity().into_iter().for_each(|identity| fresh.assume_identity(identity));
        Ok(Some(fresh))
    }
}
