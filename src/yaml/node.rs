//! A loaded value that knows where each of its parts was written.

use std::sync::Arc;

use crate::diagnostic::Place;
use crate::value::{Map, Value};

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub last_line: u32,
    pub kind: NodeKind,
}

/// Aliases and merge keys are resolved, and of duplicate keys the last is kept.
#[derive(Clone, Debug)]
pub enum NodeKind {
    Scalar(Value),
    Sequence(Arc<[Node]>),
    Mapping(Arc<[(Node, Node)]>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.kind {
            NodeKind::Scalar(value) => value.clone(),
            NodeKind::Sequence(items) => items.iter().map(Node::to_value).collect(),
            NodeKind::Mapping(pairs) => pairs.iter().map(|(k, v)| (k.to_value(), v.to_value())).collect::<Map>().into(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Scalar(Value::Null))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let NodeKind::Scalar(value) = &self.kind { value.as_str() } else { None }
    }

    pub fn as_sequence(&self) -> Option<&[Node]> {
        if let NodeKind::Sequence(items) = &self.kind { Some(items) } else { None }
    }

    pub fn as_mapping(&self) -> Option<&[(Node, Node)]> {
        if let NodeKind::Mapping(pairs) = &self.kind { Some(pairs) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_mapping()?.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }
}
