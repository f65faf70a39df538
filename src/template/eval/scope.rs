//! A template's own names. Frames live in the render, so that a macro can refer to one without owning it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::include::Inheritance;
use super::objects::Closure;
use super::undefined::{Origin, Undefined};
use super::{Render, functions};
use crate::template::Error;
use crate::template::syntax::tree::{Template, locate};
use crate::value::{Text, Value};

#[derive(Default)]
pub struct Frames {
    frames: Vec<Frame>,
    /// This many frames may be referred to by an object, and are never dropped.
    kept: usize,
    /// Tells this render's frames from another's. Zero until one is kept.
    owner: u64,
}

struct Frame {
    parent: Parent,
    names: Vec<(Text, Value)>,
}

#[derive(Clone, Copy)]
pub enum Parent {
    Frame(usize),
    Variables,
    /// Only the global functions, as for a file that is imported without context.
    Nothing,
}

#[derive(Clone, Copy)]
pub struct FrameRef {
    owner: u64,
    index: usize,
}

impl Frames {
    pub fn open(&mut self, parent: Parent) -> usize {
        self.frames.push(Frame { parent, names: Vec::new() });
        self.frames.len() - 1
    }

    pub fn keep(&mut self, index: usize) -> FrameRef {
        static OWNERS: AtomicU64 = AtomicU64::new(1);
        if self.owner == 0 {
            self.owner = OWNERS.fetch_add(1, Ordering::Relaxed);
        }
        self.kept = self.kept.max(index + 1);
        FrameRef { owner: self.owner, index }
    }

    pub fn find(&self, frame: FrameRef) -> Result<usize, Error> {
        let foreign = || Error::failed("a macro or namespace cannot be used outside the template that made it");
        (frame.owner == self.owner).then_some(frame.index).ok_or_else(foreign)
    }

    pub fn get(&self, index: usize, name: &str) -> Option<Value> {
        self.frames[index].names.iter().find(|(known, _)| known.as_str() == name).map(|(_, value)| value.clone())
    }

    pub fn set(&mut self, index: usize, name: &Text, value: Value) {
        let names = &mut self.frames[index].names;
        match names.iter_mut().find(|(known, _)| known == name) {
            Some((_, slot)) => *slot = value,
            None => names.push((name.clone(), value)),
        }
    }

    /// The nearest value of `name`, or else where the search ended.
    fn search(&self, index: usize, name: &str) -> Result<Value, Parent> {
        let mut next = Parent::Frame(index);
        while let Parent::Frame(index) = next {
            match self.get(index, name) {
                Some(value) => return Ok(value),
                None => next = self.frames[index].parent,
            }
        }
        Err(next)
    }
}

/// A position in a render: which template is running, and in which frame.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub render: &'a Render<'a>,
    pub template: &'a Arc<Template>,
    pub frame: usize,
    pub inheritance: Option<&'a RefCell<Inheritance>>,
}

impl<'a> Scope<'a> {
    pub fn root(render: &'a Render<'a>, template: &'a Arc<Template>) -> Scope<'a> {
        Scope { render, template, frame: render.frames.borrow_mut().open(Parent::Variables), inheritance: None }
    }

    /// The scope in which `closure` was made.
    pub fn of<T>(render: &'a Render<'a>, closure: &'a Closure<T>) -> Result<Scope<'a>, Error> {
        let frame = render.frames.borrow().find(closure.frame)?;
        Ok(Scope { render, template: &closure.template, frame, inheritance: None })
    }

    pub fn closure<T>(&self, code: T) -> Closure<T> {
        Closure { code, template: self.template.clone(), frame: self.render.frames.borrow_mut().keep(self.frame) }
    }

    /// Runs `work` in a new frame within this one.
    pub fn nested<T>(&self, work: impl FnOnce(Scope<'a>) -> T) -> T {
        self.nested_in(Parent::Frame(self.frame), work)
    }

    pub fn nested_in<T>(&self, parent: Parent, work: impl FnOnce(Scope<'a>) -> T) -> T {
        let frame = self.render.frames.borrow_mut().open(parent);
        let outcome = work(Scope { frame, ..*self });
        let frames = &mut *self.render.frames.borrow_mut();
        frames.frames.truncate(frame.max(frames.kept));
        outcome
    }

    pub fn set(&self, name: &Text, value: Value) {
        self.render.frames.borrow_mut().set(self.frame, name, value);
    }

    pub fn get(&self, name: &Text, at: u32) -> Result<Value, Error> {
        let found = self.render.frames.borrow().search(self.frame, name);
        let origin = || self.origin(at, at..at);
        match found {
            Ok(value) => Ok(value),
            Err(Parent::Nothing) => {
                Ok(functions::global(name).unwrap_or_else(|| Undefined::variable(name, Some(origin()))))
            }
            Err(_) => self.render.variable(name, origin),
        }
    }

    pub(super) fn origin(&self, at: u32, path: Range<u32>) -> Origin {
        Origin { source: self.template.source.clone(), at, path }
    }

    pub fn locate(&self, error: Error, at: u32) -> Error {
        locate(error, &self.template.source, at)
    }
}
