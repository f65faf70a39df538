//! `hidden_fields`: paths such as `a.b`, `a[0].b` and `a[dotted.key]` that are cut from results.

use crate::modules::{Args, Param, Type};
use crate::value::Value;

pub const PARAM: Param = Param::new("hidden_fields", Type::List(&Type::Str), "Paths to leave out of the result.");

#[derive(Default)]
pub struct Hidden(Vec<Vec<String>>);

impl Hidden {
    pub fn from_args(args: &Args) -> Hidden {
        Hidden(args.strings("hidden_fields").into_iter().map(steps).collect())
    }

    pub fn prune(&self, mut object: Value) -> Value {
        self.0.iter().for_each(|path| cut(&mut object, path));
        object
    }
}

fn steps(path: &str) -> Vec<String> {
    let mut steps = Vec::new();
    let mut rest = path;
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('[') {
            Some(inside) => inside.split_once(']').unwrap_or((inside, "")),
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        steps.push(step.to_owned());
        rest = after.strip_prefix('.').unwrap_or(after);
    }
    steps
}

/// Removes what is at `path`, and each parent that this leaves empty.
fn cut(parent: &mut Value, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return };
    let remainder = |child: &Value| {
        let mut child = child.clone();
        let was_filled = child.is_truthy();
        cut(&mut child, rest);
        (!rest.is_empty() && child.is_truthy() == was_filled).then_some(child)
    };
    match parent {
        Value::Map(map) => match map.get(step).map(remainder) {
            Some(Some(child)) => drop(map.insert(step, child)),
            Some(None) => drop(map.remove(step)),
            None => {}
        },
        Value::List(list) => match step.parse().ok().and_then(|index| Some((index, remainder(list.get(index)?)))) {
            Some((index, Some(child))) => list.set(index, child),
            Some((index, None)) => drop(list.remove(index)),
            None => {}
        },
        _ => {}
    }
}
