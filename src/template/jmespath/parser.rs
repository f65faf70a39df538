//! From tokens to a tree, by operator precedence.

use super::lexer::{self, Token};
use crate::value::Value;

const MAX_NESTING: usize = 64;

/// A token that binds less tightly than this ends a projection.
const PROJECTION: u8 = 10;

type Child = Box<Node>;

#[derive(Debug)]
pub enum Node {
    Current,
    Literal(Value),
    Field(String),
    Index(i64),
    /// Start, stop and step.
    Slice([Option<i64>; 3]),
    Flatten,
    /// A mapping's values.
    Values,
    /// The items for which the condition holds.
    Filter(Child),
    /// The second, applied to the result of the first.
    Pipe(Child, Child),
    /// The second, applied to each item of the first, less the nulls.
    Project(Child, Child),
    /// `||`, `&&` or a comparison.
    Binary(&'static str, Child, Child),
    Not(Child),
    List(Vec<Node>),
    Mapping(Vec<(String, Node)>),
    Call(String, Vec<Node>),
    /// `&expression`, which a function evaluates.
    Reference(Child),
}

fn pipe(left: Node, right: Node) -> Node {
    Node::Pipe(left.into(), right.into())
}

fn binding_power(symbol: &str) -> u8 {
    match symbol {
        "|" => 1,
        "||" => 2,
        "&&" => 3,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 5,
        "[]" => 9,
        "*" => 20,
        "[?" => 21,
        "." => 40,
        "!" => 45,
        "{" => 50,
        "[" => 55,
        "(" => 60,
        _ => 0,
    }
}

pub fn parse(text: &str) -> Result<Node, String> {
    let mut parser = Parser { tokens: lexer::tokens(text)?, next: 0, depth: 0 };
    let tree = parser.expression(0)?;
    if *parser.peek(0) == Token::End { Ok(tree) } else { Err(parser.unexpected()) }
}

struct Parser {
    tokens: Vec<(Token, usize)>,
    next: usize,
    depth: usize,
}

impl Parser {
    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    /// The next token if it is a symbol, else nothing.
    fn symbol(&self) -> &'static str {
        if let Token::Symbol(symbol) = self.peek(0) { symbol } else { "" }
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.symbol() == symbol;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        if self.accept(symbol) { Ok(()) } else { Err(format!("{}; expected `{symbol}`", self.unexpected())) }
    }

    fn unexpected(&self) -> String {
        let token = self.tokens.get(self.next);
        token.map_or("it ends too soon".to_owned(), |(_, offset)| format!("unexpected token at offset {offset}"))
    }

    fn expression(&mut self, power: u8) -> Result<Node, String> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(format!("it is nested deeper than the limit of {MAX_NESTING} levels"));
        }
        let mut left = self.prefix()?;
        while power < binding_power(self.symbol()) {
            left = self.infix(left)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn prefix(&mut self) -> Result<Node, String> {
        let token = self.peek(0).clone();
        if matches!(token, Token::Symbol("[]" | "[?")) {
            return self.infix(Node::Current);
        }
        self.next += 1;
        Ok(match token {
            Token::Literal(value) => Node::Literal(value),
            Token::Name(name) if self.accept("(") => Node::Call(name, self.arguments()?),
            Token::Name(name) | Token::QuotedName(name) => Node::Field(name),
            Token::Symbol("@") => Node::Current,
            Token::Symbol("*") => self.projection(Node::Values, "*")?,
            Token::Symbol("!") => Node::Not(self.expression(binding_power("!"))?.into()),
            Token::Symbol("&") => Node::Reference(self.expression(0)?.into()),
            Token::Symbol("{") => self.mapping()?,
            Token::Symbol("[") if self.is_subscript() => self.subscript(Node::Current)?,
            Token::Symbol("[") => self.list()?,
            Token::Symbol("(") => {
                let inner = self.expression(0)?;
                self.expect(")").map(|()| inner)?
            }
            _ => {
                self.next -= 1;
                return Err(self.unexpected());
            }
        })
    }

    fn infix(&mut self, left: Node) -> Result<Node, String> {
        let symbol = self.symbol();
        if matches!(symbol, "*" | "!" | "{" | "(") {
            return Err(self.unexpected());
        }
        self.next += 1;
        Ok(match symbol {
            "." if self.accept("*") => self.projection(pipe(left, Node::Values), ".")?,
            "." => pipe(left, self.after_dot(binding_power("."))?),
            "|" => pipe(left, self.expression(binding_power("|"))?),
            "[]" => self.projection(pipe(left, Node::Flatten), "[]")?,
            "[" => self.subscript(left)?,
            "[?" => {
                let condition = self.expression(0)?;
                self.expect("]")?;
                self.projection(pipe(left, Node::Filter(condition.into())), "[?")?
            }
            operator => Node::Binary(operator, left.into(), self.expression(binding_power(operator))?.into()),
        })
    }

    fn is_subscript(&self) -> bool {
        matches!(
            (self.peek(0), self.peek(1)),
            (Token::Number(_) | Token::Symbol(":"), _) | (Token::Symbol("*"), Token::Symbol("]"))
        )
    }

    /// `*]`, `1]` or `1:2:3]`.
    fn subscript(&mut self, left: Node) -> Result<Node, String> {
        if self.accept("*") {
            self.expect("]")?;
            return self.projection(left, "*");
        }
        let (mut parts, mut colons) = ([None; 3], 0);
        loop {
            if let Token::Number(number) = *self.peek(0) {
                parts[colons] = Some(number);
                self.next += 1;
            }
            if colons == 2 || !self.accept(":") {
                break;
            }
            colons += 1;
        }
        match (colons, parts[0]) {
            (0, None) => Err(self.unexpected()),
            (0, Some(index)) => self.expect("]").map(|()| pipe(left, Node::Index(index))),
            // In Python, a slice straight after an index starts no projection.
            _ if matches!(&left, Node::Pipe(_, last) if matches!(**last, Node::Index(_))) => {
                self.expect("]").map(|()| pipe(left, Node::Slice(parts)))
            }
            _ => self.expect("]").and_then(|()| self.projection(pipe(left, Node::Slice(parts)), "*")),
        }
    }

    /// Projects `items` through what follows, as far as that binds more tightly than `opener`.
    fn projection(&mut self, items: Node, opener: &str) -> Result<Node, String> {
        let each = match self.symbol() {
            symbol if binding_power(symbol) < PROJECTION => Node::Current,
            "[" | "[?" => self.expression(binding_power(opener))?,
            _ => self.expect(".").and_then(|()| self.after_dot(binding_power(opener)))?,
        };
        Ok(Node::Project(items.into(), each.into()))
    }

    fn after_dot(&mut self, power: u8) -> Result<Node, String> {
        match self.peek(0) {
            Token::Name(_) | Token::QuotedName(_) | Token::Symbol("*") => self.expression(power),
            Token::Symbol("[") => self.expect("[").and_then(|()| self.list()),
            Token::Symbol("{") => self.expect("{").and_then(|()| self.mapping()),
            _ => Err(self.unexpected()),
        }
    }

    /// One or more items, with commas between them, and then `closer`.
    fn separated<T>(&mut self, closer: &str, item: fn(&mut Parser) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        self.expect(closer).map(|()| items)
    }

    fn list(&mut self) -> Result<Node, String> {
        self.separated("]", |parser| parser.expression(0)).map(Node::List)
    }

    fn arguments(&mut self) -> Result<Vec<Node>, String> {
        if self.accept(")") { Ok(Vec::new()) } else { self.separated(")", |parser| parser.expression(0)) }
    }

    fn mapping(&mut self) -> Result<Node, String> {
        let entry = |parser: &mut Parser| {
            let (Token::Name(key) | Token::QuotedName(key)) = parser.peek(0).clone() else {
                return Err(parser.unexpected());
            };
            parser.next += 1;
            parser.expect(":")?;
            Ok((key, parser.expression(0)?))
        };
        self.separated("}", entry).map(Node::Mapping)
    }
}
