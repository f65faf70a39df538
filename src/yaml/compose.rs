//! From events to documents: types, anchors, merge keys and the limits on them.

use std::borrow::Cow;

use foldhash::HashMap;

use super::event::{Collection, Event, Events, Fault, Kind, Position, Span};
use super::scalar::{STANDARD, Type};
use super::{MAX_ALIASED_VALUES, MAX_NESTING};
use crate::value::Value;

/// A long string weighs as much as several values.
const BYTES_PER_VALUE: usize = 64;

pub type Pairs<T> = Vec<(T, T)>;

/// Makes the tree that a caller wants: bare values, or nodes with places.
pub trait Builder {
    type Tree: Clone;

    fn scalar(&self, value: Value, span: Span) -> Self::Tree;
    fn sequence(&self, items: Vec<Self::Tree>, span: Span) -> Self::Tree;
    /// Of equal keys, the first keeps its position and the last gives the value; `merged` come before `own`.
    fn mapping(&self, merged: Pairs<Self::Tree>, own: Pairs<Self::Tree>, span: Span) -> Self::Tree;
    fn shape(tree: &Self::Tree) -> Option<Collection>;
    fn items(tree: &Self::Tree) -> Option<Vec<Self::Tree>>;
    fn pairs(tree: &Self::Tree) -> Option<Pairs<Self::Tree>>;

    /// Applies one of Ansible's own tags. `None` if the tag is not known.
    fn tagged(&self, _tag: &str, _tree: Self::Tree) -> Option<Self::Tree> {
        None
    }
}

/// A finished tree, with the height and weight that it has once aliases are expanded.
#[derive(Clone)]
struct Measured<T> {
    tree: T,
    height: usize,
    weight: usize,
}

/// What a mapping takes next.
enum Expecting<T> {
    Key,
    ValueOf(T),
    Merge,
}

enum Contents<T> {
    Items(Vec<T>),
    Pairs { merged: Pairs<T>, own: Pairs<T>, expecting: Expecting<T> },
}

struct OpenCollection<T> {
    contents: Contents<T>,
    anchor: Option<String>,
    tag: Option<String>,
    start: Position,
    height: usize,
    weight: usize,
}

struct Composer<'b, B: Builder> {
    builder: &'b B,
    open: Vec<OpenCollection<B::Tree>>,
    /// `None` while the anchored collection is still open.
    anchors: HashMap<String, Option<Measured<B::Tree>>>,
    aliased_values: usize,
    last_line: u32,
    documents: Vec<B::Tree>,
}

pub fn documents<B: Builder>(mut events: impl Events, builder: &B) -> Result<Vec<B::Tree>, Fault> {
    let mut composer = Composer {
        builder,
        open: Vec::new(),
        anchors: HashMap::default(),
        aliased_values: 0,
        last_line: 1,
        documents: Vec::new(),
    };
    while let Some(event) = events.next()? {
        composer.take(&event)?;
    }
    Ok(composer.documents)
}

impl<B: Builder> Composer<'_, B> {
    fn take(&mut self, event: &Event<'_>) -> Result<(), Fault> {
        let at = event.span.start;
        if let Some(anchor) = event.anchor
            && self.anchors.insert(anchor.to_owned(), None).is_some()
        {
            return Err(at.fault(format!("the anchor `&{anchor}` is defined twice")));
        }
        // A block's end is reported where the next thing starts, which may be many lines on.
        if !matches!(event.kind, Kind::Close) {
            self.last_line = event.span.last_line;
        }
        match event.kind {
            Kind::DocumentEnd => self.anchors.clear(),
            Kind::Alias(name) => self.alias(name, at)?,
            Kind::Scalar { text, plain } => self.scalar(text, plain, event)?,
            Kind::Open(collection) => self.open(collection, event)?,
            Kind::Close => self.close()?,
        }
        Ok(())
    }

    fn alias(&mut self, name: &str, at: Position) -> Result<(), Fault> {
        let target = match self.anchors.get(name) {
            Some(Some(target)) => target.clone(),
            Some(None) => return Err(at.fault(format!("the alias `*{name}` is inside the value that it stands for"))),
            None => return Err(at.fault(format!("the alias `*{name}` has no anchor before it"))),
        };
        self.aliased_values += target.weight;
        if self.aliased_values > MAX_ALIASED_VALUES {
            return Err(at.fault(format!("aliases expand to more than the limit of {MAX_ALIASED_VALUES} values")));
        }
        self.check_nesting(target.height, at)?;
        self.add(target, None, at)
    }

    fn scalar(&mut self, text: &str, plain: bool, event: &Event<'_>) -> Result<(), Fault> {
        let at = event.span.start;
        if plain
            && text == "<<"
            && let Some(Contents::Pairs { expecting: next @ Expecting::Key, .. }) =
                self.open.last_mut().map(|parent| &mut parent.contents)
        {
            *next = Expecting::Merge;
            return Ok(());
        }
        let kind = match event.tag {
            Some(tag) => Type::of_tag(tag),
            None => Some(if plain { Type::of_plain(text) } else { Type::Str }),
        };
        let read_as = kind.unwrap_or(Type::Str);
        let value = read_as.read(text).ok_or_else(|| at.fault(format!("this is not a valid {}", read_as.name())))?;
        let mut tree = self.builder.scalar(value, event.span);
        if let (None, Some(tag)) = (kind, event.tag) {
            tree = self.builder.tagged(tag, tree).ok_or_else(|| unknown_tag(tag, at))?;
        }
        self.add(Measured { tree, height: 0, weight: 1 + text.len() / BYTES_PER_VALUE }, event.anchor, at)
    }

    fn open(&mut self, collection: Collection, event: &Event<'_>) -> Result<(), Fault> {
        self.check_nesting(1, event.span.start)?;
        let contents = match collection {
            Collection::Sequence => Contents::Items(Vec::new()),
            Collection::Mapping => Contents::Pairs { merged: Vec::new(), own: Vec::new(), expecting: Expecting::Key },
        };
        let (anchor, tag) = (event.anchor.map(str::to_owned), event.tag.map(str::to_owned));
        self.open.push(OpenCollection { contents, anchor, tag, start: event.span.start, height: 1, weight: 1 });
        Ok(())
    }

    fn close(&mut self) -> Result<(), Fault> {
        let Some(OpenCollection { contents, anchor, tag, start, height, weight }) = self.open.pop() else {
            return Ok(());
        };
        let span = Span { start, last_line: self.last_line };
        let mut tree = match contents {
            Contents::Items(items) => self.builder.sequence(items, span),
            Contents::Pairs { merged, own, .. } => self.builder.mapping(merged, own, span),
        };
        if let Some(tag) = tag {
            tree = self.tagged_collection(&tag, tree, span).ok_or_else(|| unknown_tag(&tag, start))?;
        }
        self.add(Measured { tree, height, weight }, anchor.as_deref(), start)
    }

    fn tagged_collection(&self, tag: &str, tree: B::Tree, span: Span) -> Option<B::Tree> {
        let items = match (tag.strip_prefix(STANDARD), B::shape(&tree)?) {
            (Some("seq"), Collection::Sequence) | (Some("map" | "python/dict"), Collection::Mapping) => {
                return Some(tree);
            }
            (Some("set"), _) => B::pairs(&tree)?.into_iter().map(|(key, _)| key).collect(),
            (Some("omap" | "pairs"), _) => {
                let entries = B::items(&tree)?.iter().map(B::pairs).collect::<Option<Vec<_>>>()?;
                entries.into_iter().flatten().map(|pair| self.builder.sequence(vec![pair.0, pair.1], span)).collect()
            }
            _ => return self.builder.tagged(tag, tree),
        };
        Some(self.builder.sequence(items, span))
    }

    fn check_nesting(&self, height: usize, at: Position) -> Result<(), Fault> {
        if self.open.len() + height > MAX_NESTING {
            return Err(at.fault(format!("values are nested deeper than the limit of {MAX_NESTING} levels")));
        }
        Ok(())
    }

    fn add(&mut self, child: Measured<B::Tree>, anchor: Option<&str>, at: Position) -> Result<(), Fault> {
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor.to_owned(), Some(child.clone()));
        }
        let Some(parent) = self.open.last_mut() else {
            self.documents.push(child.tree);
            return Ok(());
        };
        parent.height = parent.height.max(child.height + 1);
        parent.weight += child.weight;
        match &mut parent.contents {
            Contents::Items(items) => items.push(child.tree),
            Contents::Pairs { merged, own, expecting } => match std::mem::replace(expecting, Expecting::Key) {
                Expecting::Key if B::shape(&child.tree).is_some() => {
                    return Err(at.fault("a mapping or a list cannot be a key"));
                }
                Expecting::Key => *expecting = Expecting::ValueOf(child.tree),
                Expecting::ValueOf(key) => own.push((key, child.tree)),
                Expecting::Merge => {
                    // Of several mappings the first wins, so it goes last.
                    for source in B::items(&child.tree).unwrap_or_else(|| vec![child.tree]).iter().rev() {
                        let pairs = B::pairs(source);
                        merged.extend(pairs.ok_or_else(|| at.fault("`<<` takes a mapping or a list of mappings"))?);
                    }
                }
            },
        }
        Ok(())
    }
}

fn unknown_tag(tag: &str, at: Position) -> Fault {
    let spelt = tag.strip_prefix(STANDARD).map_or(Cow::Borrowed(tag), |name| format!("!!{name}").into());
    at.fault(format!("the tag `{spelt}` is not known for such a value"))
}
