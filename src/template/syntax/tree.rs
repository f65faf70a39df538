//! Our syntax tree. Positions are byte offsets into the template's source.

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{Place, Source};
use crate::template::{Error, ErrorKind, Mentions};
use crate::value::{Text, Value};

pub type Body = Arc<[Stmt]>;

pub struct Template {
    /// Its path is empty unless the template is a file.
    pub source: Arc<Source>,
    pub body: Body,
    pub blocks: Vec<(Text, Body)>,
    pub mentions: Mentions,
    /// It can tell one collection from an equal one: it edits in place, or writes YAML anchors.
    pub sees_identity: bool,
    /// The name, if the whole source is `{{ name }}`.
    pub lone_variable: Option<Text>,
    pub final_newlines: usize,
    pub newline: Text,
}

/// Gives `error` the place of `offset`, if the source is a file and no nearer place is known.
pub fn locate(mut error: Error, source: &Arc<Source>, offset: u32) -> Error {
    if error.kind != ErrorKind::Blocked && error.diagnostic.place.is_none() && !source.path.as_os_str().is_empty() {
        let before = &source.text[..source.text.floor_char_boundary(offset as usize)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() as u32 + 1;
        let line = before.matches('\n').count() as u32 + 1;
        error.diagnostic.place = Some(Place { source: source.clone(), line, column });
    }
    error
}

pub enum Stmt {
    Text(Text),
    Print(Expr),
    Do(Expr),
    /// Each test with its body, then the `else` body.
    If(Vec<(Expr, Body)>, Body),
    For(Arc<For>),
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Body),
    Macro(Arc<Macro>),
    Block(Text),
    Extends(Expr),
    Include {
        name: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        binding: Binding,
        with_context: bool,
    },
    Break,
    Continue,
}

pub struct For {
    pub target: Target,
    pub items: Expr,
    pub filter: Option<Expr>,
    pub recursive: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    pub name: Text,
    pub parameters: Vec<(Text, Option<Expr>)>,
    pub takes_varargs: bool,
    pub takes_kwargs: bool,
    pub body: Body,
}

pub enum Binding {
    Module(Text),
    /// Each exported name, with the name it gets here.
    Names(Vec<(Text, Text)>),
}

pub enum Target {
    Name(Text),
    /// An attribute of a namespace.
    Field(Expr, Text),
    Unpack(Vec<Target>),
}

pub struct Expr {
    pub kind: ExprKind,
    /// Where an error points.
    pub at: u32,
}

pub enum ExprKind {
    Constant(Value),
    /// A string literal with a template in it, which a lookup renders if it is given it.
    QuotedTemplate(Text),
    Variable(Text),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// The range is the whole path so far, to be quoted if it is undefined.
    Attribute(Box<Expr>, Text, Range<u32>),
    Item(Box<[Expr; 2]>, Range<u32>),
    /// The value, then start, stop and step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    /// The test and the value if it holds, then the `else` value.
    If(Box<[Expr; 2]>, Option<Box<Expr>>),
    Filter(Text, Box<Expr>, Vec<Argument>),
    Test(Text, Box<Expr>, Vec<Argument>),
    Call(Box<Expr>, Vec<Argument>),
    /// The output of the body of a `set` or `filter` block.
    Captured(Body),
    /// The body of a `call` block.
    Caller(Arc<Macro>),
}

pub enum Argument {
    Positional(Expr),
    Named(Text, Expr),
    Spread(Expr),
    SpreadNamed(Expr),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Concatenate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}
