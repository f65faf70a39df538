//! The two trees that loading can make: bare values, and a project's nodes with places and Ansible's tags.

use std::sync::Arc;

use indexmap::IndexMap;

use super::compose::{Builder, Pairs};
use super::event::{Collection, Position, Span};
use super::{Node, NodeKind, vault};
use crate::diagnostic::{Place, Source};
use crate::value::Value;

pub struct Values;

impl Builder for Values {
    type Tree = Value;

    fn scalar(&self, value: Value, _: Span) -> Value {
        value
    }

    fn sequence(&self, items: Vec<Value>, _: Span) -> Value {
        items.into()
    }

    fn mapping(&self, merged: Pairs<Value>, own: Pairs<Value>, _: Span) -> Value {
        Value::Map(merged.into_iter().chain(own).collect())
    }

    fn shape(tree: &Value) -> Option<Collection> {
        tree.as_map().map(|_| Collection::Mapping).or(tree.as_list().map(|_| Collection::Sequence))
    }

    fn items(tree: &Value) -> Option<Vec<Value>> {
        Some(tree.as_list()?.to_vec())
    }

    fn pairs(tree: &Value) -> Option<Pairs<Value>> {
        Some(tree.as_map()?.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

pub struct Nodes<'a> {
    pub source: &'a Arc<Source>,
    pub vault_passwords: &'a [Vec<u8>],
}

impl Nodes<'_> {
    pub fn place(&self, at: Position) -> Place {
        Place { source: self.source.clone(), line: at.line, column: at.column }
    }

    fn node(&self, kind: NodeKind, span: Span) -> Node {
        Node { place: self.place(span.start), last_line: span.last_line, kind }
    }

    /// Ansible decrypts a value when it is used, so one that we cannot decrypt fails only then.
    fn decrypted(&self, node: &Node) -> Option<Node> {
        let value = match vault::decrypt(node.as_str()?.as_bytes(), self.vault_passwords) {
            Ok(plain) => Value::from(&*String::from_utf8_lossy(&plain)).into_unsafe(),
            Err(error) => Value::Vault(format!("{}: cannot use the value: {error}", node.place).into()),
        };
        Some(Node { kind: NodeKind::Scalar(value), ..node.clone() })
    }
}

impl Builder for Nodes<'_> {
    type Tree = Node;

    fn scalar(&self, value: Value, span: Span) -> Node {
        self.node(NodeKind::Scalar(value), span)
    }

    fn sequence(&self, items: Vec<Node>, span: Span) -> Node {
        self.node(NodeKind::Sequence(items.into()), span)
    }

    fn mapping(&self, merged: Pairs<Node>, own: Pairs<Node>, span: Span) -> Node {
        let own_start = merged.len();
        let mut unique = IndexMap::with_capacity(own_start + own.len());
        for (index, pair) in merged.into_iter().chain(own).enumerate() {
            if let Some((earlier, (key, _))) = unique.insert(pair.0.to_value(), (index, pair))
                && earlier >= own_start
            {
                tracing::warn!("{}: the key `{}` is given again; its last value is used", key.place, key.to_value());
            }
        }
        let node = self.node(NodeKind::Mapping(unique.into_values().map(|(_, pair)| pair).collect()), span);
        // How Ansible spells its tags in JSON.
        let tagged = |key, tag| self.tagged(tag, node.get(key)?.clone());
        tagged("__ansible_unsafe", "!unsafe").or_else(|| tagged("__ansible_vault", "!vault")).unwrap_or(node)
    }

    fn shape(tree: &Node) -> Option<Collection> {
        tree.as_mapping().map(|_| Collection::Mapping).or(tree.as_sequence().map(|_| Collection::Sequence))
    }

    fn items(tree: &Node) -> Option<Vec<Node>> {
        Some(tree.as_sequence()?.to_vec())
    }

    fn pairs(tree: &Node) -> Option<Pairs<Node>> {
        Some(tree.as_mapping()?.to_vec())
    }

    fn tagged(&self, tag: &str, tree: Node) -> Option<Node> {
        match tag {
            "!unsafe" => Some(marked_unsafe(&tree)),
            "!vault" | "!vault-encrypted" => self.decrypted(&tree),
            _ => None,
        }
    }
}

fn marked_unsafe(node: &Node) -> Node {
    let kind = match &node.kind {
        NodeKind::Scalar(value) => NodeKind::Scalar(value.clone().into_unsafe()),
        NodeKind::Sequence(items) => NodeKind::Sequence(items.iter().map(marked_unsafe).collect()),
        NodeKind::Mapping(pairs) => {
            NodeKind::Mapping(pairs.iter().map(|(key, value)| (marked_unsafe(key), marked_unsafe(value))).collect())
        }
    };
    Node { kind, ..node.clone() }
}
