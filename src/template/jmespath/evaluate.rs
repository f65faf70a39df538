//! Applying a tree to a value.

use super::functions;
use super::parser::Node;
use crate::value::{List, Map, Value};

const MAX_DEPTH: usize = 128;
const MAX_STEPS: usize = 20_000_000;
/// `[@, @] | [@, @] | ...` doubles a value at each step without doing any work.
const MAX_SIZE: u32 = 256 << 20;

#[derive(Default)]
pub struct Evaluator {
    depth: usize,
    steps: usize,
}

/// Unlike Python's own test, this counts zero as true.
fn is_true(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_)) || value.is_truthy()
}

/// Unlike Python's own test, this keeps `1` apart from `true`.
fn is_equal(left: &Value, right: &Value) -> bool {
    left == right && left.as_bool().is_some() == right.as_bool().is_some()
}

impl Evaluator {
    pub fn evaluate(&mut self, node: &Node, data: &Value) -> Result<Value, String> {
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(format!("it goes past the limit of {MAX_DEPTH} levels or {MAX_STEPS} steps"));
        }
        let value = self.step(node, data)?;
        self.depth -= 1;
        if matches!(node, Node::List(_) | Node::Mapping(_) | Node::Project(..)) && value.summary().size > MAX_SIZE {
            return Err(format!("its result is larger than the limit of {} MiB", MAX_SIZE >> 20));
        }
        Ok(value)
    }

    pub fn each(&mut self, node: &Node, items: &List) -> Result<Vec<Value>, String> {
        items.iter().map(|item| self.evaluate(node, item)).collect()
    }

    fn step(&mut self, node: &Node, data: &Value) -> Result<Value, String> {
        Ok(match node {
            Node::Current => data.clone(),
            Node::Literal(value) => value.clone(),
            Node::Field(name) => data[name.as_str()].clone(),
            Node::Values => data.as_map().map(|map| map.values().collect::<List>()).into(),
            Node::Index(_) | Node::Slice(_) | Node::Flatten | Node::Filter(_) => {
                data.as_list().map(|items| self.select(node, items)).transpose()?.into()
            }
            Node::Pipe(first, second) => self.evaluate(first, data).and_then(|value| self.evaluate(second, &value))?,
            Node::Project(items, each) => {
                let results = self.evaluate(items, data)?.as_list().map(|items| self.each(each, items)).transpose()?;
                results.map(|all| all.into_iter().filter(|value| !value.is_null()).collect::<List>()).into()
            }
            Node::Binary(operator, left, right) => self.binary(operator, left, right, data)?,
            Node::Not(inner) => (!is_true(&self.evaluate(inner, data)?)).into(),
            Node::List(_) | Node::Mapping(_) if data.is_null() => Value::Null,
            Node::List(items) => items.iter().map(|item| self.evaluate(item, data)).collect::<Result<_, _>>()?,
            Node::Mapping(entries) => {
                let entries = entries.iter().map(|(key, node)| Ok((key, self.evaluate(node, data)?)));
                entries.collect::<Result<Map, String>>()?.into()
            }
            Node::Call(name, arguments) => functions::call(self, name, arguments, data)?,
            Node::Reference(_) => return Err("`&` can only make an argument of a function that takes one".to_owned()),
        })
    }

    fn select(&mut self, node: &Node, items: &List) -> Result<Value, String> {
        Ok(match node {
            Node::Index(index) => {
                let from_start = if *index < 0 { index + items.len() as i64 } else { *index };
                usize::try_from(from_start).ok().and_then(|index| items.get(index)).into()
            }
            Node::Slice(bounds) => slice(items, *bounds)?,
            Node::Filter(condition) => {
                items.iter().zip(self.each(condition, items)?).filter(|(_, kept)| is_true(kept)).map(|x| x.0).collect()
            }
            _ => items.iter().flat_map(|item| item.items().chain(item.as_list().is_none().then_some(item))).collect(),
        })
    }

    fn binary(&mut self, operator: &str, left: &Node, right: &Node, data: &Value) -> Result<Value, String> {
        let left = self.evaluate(left, data)?;
        if matches!(operator, "||" | "&&") {
            return if is_true(&left) == (operator == "||") { Ok(left) } else { self.evaluate(right, data) };
        }
        let right = self.evaluate(right, data)?;
        if matches!(operator, "==" | "!=") {
            return Ok((is_equal(&left, &right) == (operator == "==")).into());
        }
        if ![&left, &right].iter().all(|side| matches!(side, Value::Int(_) | Value::Float(_) | Value::Str(_))) {
            return Ok(Value::Null);
        }
        let order = left.compare(&right).ok_or("a number cannot be compared with a string")?;
        let holds = match operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            _ => order.is_ge(),
        };
        Ok(holds.into())
    }
}

fn slice(items: &List, [start, stop, step]: [Option<i64>; 3]) -> Result<Value, String> {
    let (step, length) = (step.unwrap_or(1), items.len() as i64);
    let (first, last) = match step {
        0 => return Err("a slice's step cannot be zero".to_owned()),
        1.. => (0, length),
        _ => (length - 1, -1),
    };
    let place = |bound: i64| (if bound < 0 { bound + length } else { bound }).clamp(first.min(last), first.max(last));
    let (start, stop) = (start.map_or(first, place), stop.map_or(last, place));
    let indexes = std::iter::successors(Some(start), |index| index.checked_add(step));
    let within = indexes.take_while(|index| if step > 0 { *index < stop } else { *index > stop });
    Ok(within.filter_map(|index| items.get(index as usize)).collect())
}
