//! Lowers minijinja's expressions to our own.

use std::ops::Range;

use minijinja::machinery::{Span, ast};
use minijinja::value::ValueKind;

use super::Fault;
use super::lower::Lowering;
use super::tree::{Argument, Comparison, Expr, ExprKind, Operator};
use crate::qualified::without_core_prefix;
use crate::template::python::literal;
use crate::template::{limits, methods};
use crate::value::{Text, Value};

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr<'_>) -> Result<Expr, Fault> {
        let at = match expr {
            ast::Expr::GetAttr(attribute) => {
                self.patched.original(attribute.span().end_offset - attribute.name.len() as u32)
            }
            other => self.start(other.span()),
        };
        if self.depth >= limits::EXPRESSION_DEPTH {
            return Err(Fault {
                message: format!("the expression is more than {} deep", limits::EXPRESSION_DEPTH),
                at,
            });
        }
        self.depth += 1;
        let kind = self.kind(expr)?;
        self.depth -= 1;
        Ok(Expr { kind, at })
    }

    fn boxed(&mut self, expr: &ast::Expr<'_>) -> Result<Box<Expr>, Fault> {
        self.expr(expr).map(Box::new)
    }

    fn pair(&mut self, first: &ast::Expr<'_>, second: &ast::Expr<'_>) -> Result<Box<[Expr; 2]>, Fault> {
        Ok(Box::new([self.expr(first)?, self.expr(second)?]))
    }

    fn each(&mut self, items: &[ast::Expr<'_>]) -> Result<Vec<Expr>, Fault> {
        items.iter().map(|item| self.expr(item)).collect()
    }

    fn kind(&mut self, expr: &ast::Expr<'_>) -> Result<ExprKind, Fault> {
        match expr {
            ast::Expr::Const(constant) => self.constant(&constant.value, constant.span()).map(|value| match value {
                Value::Str(text) if text.is_template() => ExprKind::QuotedTemplate(text),
                other => ExprKind::Constant(other),
            }),
            ast::Expr::Var(variable) => Ok(self.variable(variable.id)),
            ast::Expr::List(list) => self.each(&list.items).map(ExprKind::List),
            ast::Expr::Tuple(tuple) => self.each(&tuple.items).map(ExprKind::Tuple),
            ast::Expr::Map(map) => {
                Ok(ExprKind::Map(self.each(&map.keys)?.into_iter().zip(self.each(&map.values)?).collect()))
            }
            ast::Expr::GetAttr(attribute) => {
                self.sees_identity |= methods::edits_in_place(attribute.name);
                Ok(ExprKind::Attribute(self.boxed(&attribute.expr)?, attribute.name.into(), self.path(expr)))
            }
            ast::Expr::GetItem(item) => {
                Ok(ExprKind::Item(self.pair(&item.expr, &item.subscript_expr)?, self.path(expr)))
            }
            ast::Expr::Slice(slice) => self.slice(slice),
            ast::Expr::UnaryOp(unary) => self.boxed(&unary.expr).map(match unary.op {
                ast::UnaryOpKind::Not => ExprKind::Not,
                ast::UnaryOpKind::Neg => ExprKind::Negate,
            }),
            ast::Expr::BinOp(binary) => self.pair(&binary.left, &binary.right).map(|pair| binary_kind(binary.op, pair)),
            ast::Expr::Compare(chain) => self.comparisons(chain),
            ast::Expr::IfExpr(choice) => {
                let otherwise = choice.false_expr.as_ref().map(|otherwise| self.boxed(otherwise)).transpose()?;
                Ok(ExprKind::If(self.pair(&choice.test_expr, &choice.true_expr)?, otherwise))
            }
            ast::Expr::Filter(filter) => self.filter(filter),
            ast::Expr::Test(test) => {
                self.mentions.tests.push(test.name.into());
                Ok(ExprKind::Test(test.name.into(), self.boxed(&test.expr)?, self.arguments(&test.args)?))
            }
            ast::Expr::Call(call) => self.call(call),
        }
    }

    fn variable(&mut self, name: &str) -> ExprKind {
        let text = Text::from(name);
        self.uses_extras[0] |= name == "varargs";
        self.uses_extras[1] |= name == "kwargs";
        match name {
            _ if self.locals.contains(&text) => {}
            "vars" | "hostvars" => self.mentions.any_variable = true,
            "omit" => {}
            _ => self.mentions.variables.push(text.clone()),
        }
        ExprKind::Variable(text)
    }

    /// Where a chain of attributes and items lies in the source.
    fn path(&self, last: &ast::Expr<'_>) -> Range<u32> {
        let mut first = last;
        while let Some(base) = match first {
            ast::Expr::GetAttr(attribute) => Some(&attribute.expr),
            ast::Expr::GetItem(item) => Some(&item.expr),
            _ => None,
        } {
            first = base;
        }
        let end = self.patched.original(last.span().end_offset);
        (if matches!(first, ast::Expr::Var(_)) { self.start(first.span()) } else { end })..end
    }

    fn constant(&self, value: &minijinja::Value, span: Span) -> Result<Value, Fault> {
        let constant = match value.kind() {
            ValueKind::String => self.string(self.original(span)).map(Value::from),
            ValueKind::Bool => Ok(value.is_true().into()),
            ValueKind::Number if value.is_integer() => {
                i128::try_from(value.clone()).map(Value::Int).map_err(|_| "the integer is too large")
            }
            ValueKind::Number => f64::try_from(value.clone()).map(Value::Float).map_err(|_| "invalid number"),
            _ => Ok(Value::Null),
        };
        constant.map_err(|message| Fault { message: message.into(), at: self.start(span) })
    }

    /// The value of one string literal, or of several side by side.
    fn string(&self, mut rest: &str) -> Result<String, &'static str> {
        let mut text = String::new();
        while let Some((quote, quoted)) = rest.trim_start().split_at_checked(1) {
            let length = literal::body_length(quoted, quote).ok_or("unterminated string")?;
            let body = quoted[..length].replace('\n', &self.dialect.newline);
            text += &if !(self.in_print && self.dialect.literal_backslashes) {
                literal::unescape(&body).ok_or("invalid escape in a string")?
            } else if body.contains(quote) {
                return Err("a backslash cannot escape a quote in a task's `{{ }}`: use the other kind of quote");
            } else {
                body
            };
            rest = &quoted[length + 1..];
        }
        Ok(text)
    }

    fn slice(&mut self, slice: &ast::Slice<'_>) -> Result<ExprKind, Fault> {
        let value = self.expr(&slice.expr)?;
        let at = value.at;
        let mut bound = |bound: &Option<ast::Expr<'_>>| match bound {
            Some(bound) => self.expr(bound),
            None => Ok(Expr { kind: ExprKind::Constant(Value::Null), at }),
        };
        Ok(ExprKind::Slice(Box::new([value, bound(&slice.start)?, bound(&slice.stop)?, bound(&slice.step)?])))
    }

    fn comparisons(&mut self, chain: &ast::Compare<'_>) -> Result<ExprKind, Fault> {
        let first = self.boxed(&chain.expr)?;
        let links = chain.ops.iter().map(|link| {
            let comparison = match link.op {
                ast::CompareOpKind::Eq => Comparison::Equal,
                ast::CompareOpKind::Ne => Comparison::NotEqual,
                ast::CompareOpKind::Lt => Comparison::Less,
                ast::CompareOpKind::Lte => Comparison::LessOrEqual,
                ast::CompareOpKind::Gt => Comparison::Greater,
                ast::CompareOpKind::Gte => Comparison::GreaterOrEqual,
                ast::CompareOpKind::In => Comparison::In,
                ast::CompareOpKind::NotIn => Comparison::NotIn,
            };
            Ok((comparison, self.expr(&link.expr)?))
        });
        Ok(ExprKind::Compare(first, links.collect::<Result<_, Fault>>()?))
    }

    fn filter(&mut self, filter: &ast::Spanned<ast::Filter<'_>>) -> Result<ExprKind, Fault> {
        let input = match &filter.expr {
            Some(input) => self.expr(input)?,
            None => self.captured.take().expect("only a block's first filter has no input"),
        };
        let arguments = self.arguments(&filter.args)?;
        self.mention_filter(filter.name.into());
        match without_core_prefix(filter.name) {
            "map" => literal_at(&arguments, 0).into_iter().for_each(|name| self.mention_filter(name)),
            "select" | "reject" => self.mentions.tests.extend(literal_at(&arguments, 0)),
            "selectattr" | "rejectattr" => self.mentions.tests.extend(literal_at(&arguments, 1)),
            _ => {}
        }
        Ok(ExprKind::Filter(filter.name.into(), Box::new(input), arguments))
    }

    fn mention_filter(&mut self, name: Text) {
        self.sees_identity |= matches!(without_core_prefix(&name), "to_yaml" | "to_nice_yaml");
        self.mentions.filters.push(name);
    }

    pub(super) fn call(&mut self, call: &ast::Call<'_>) -> Result<ExprKind, Fault> {
        let arguments = self.arguments(&call.args)?;
        let ast::Expr::Var(function) = &call.expr else {
            return Ok(ExprKind::Call(self.boxed(&call.expr)?, arguments));
        };
        if matches!(function.id, "lookup" | "query" | "q") {
            self.mention_lookup(&arguments);
        }
        // Variables cannot hold functions, so this name is no mention of one.
        let function = Expr { kind: ExprKind::Variable(function.id.into()), at: self.start(function.span()) };
        Ok(ExprKind::Call(Box::new(function), arguments))
    }

    fn mention_lookup(&mut self, arguments: &[Argument]) {
        let name = literal_at(arguments, 0);
        let terms = arguments.iter().enumerate().skip(1).filter(|(_, term)| !matches!(term, Argument::Named(..)));
        for term in terms.map(|(index, _)| literal_at(arguments, index)) {
            match (name.as_deref().map(without_core_prefix), term) {
                (Some("vars"), Some(variable)) => self.mentions.variables.push(variable),
                (None | Some("varnames"), _) | (Some("vars" | "template"), None) => self.mentions.any_variable = true,
                _ => {}
            }
        }
        // Terms are rendered again, so a template in one may name any variable.
        self.mentions.any_variable |= arguments
            .iter()
            .any(|term| matches!(term, Argument::Positional(Expr { kind: ExprKind::QuotedTemplate(_), .. })));
        self.mentions.lookups.push((name, literal_at(arguments, 1)));
    }

    pub(super) fn arguments(&mut self, arguments: &[ast::CallArg<'_>]) -> Result<Vec<Argument>, Fault> {
        let lower = |argument: &ast::CallArg<'_>| match argument {
            ast::CallArg::Pos(value) => self.expr(value).map(Argument::Positional),
            ast::CallArg::Kwarg(name, value) => self.expr(value).map(|value| Argument::Named((*name).into(), value)),
            ast::CallArg::PosSplat(values) => self.expr(values).map(Argument::Spread),
            ast::CallArg::KwargSplat(values) => self.expr(values).map(Argument::SpreadNamed),
        };
        arguments.iter().map(lower).collect()
    }
}

fn literal_at(arguments: &[Argument], index: usize) -> Option<Text> {
    match arguments.get(index)? {
        Argument::Positional(Expr { kind: ExprKind::Constant(Value::Str(text)), .. }) => Some(text.clone()),
        _ => None,
    }
}

fn binary_kind(operator: ast::BinOpKind, pair: Box<[Expr; 2]>) -> ExprKind {
    let compare = |comparison, [left, right]: [Expr; 2]| ExprKind::Compare(Box::new(left), vec![(comparison, right)]);
    match operator {
        ast::BinOpKind::ScAnd => ExprKind::And(pair),
        ast::BinOpKind::ScOr => ExprKind::Or(pair),
        ast::BinOpKind::Eq => compare(Comparison::Equal, *pair),
        ast::BinOpKind::Ne => compare(Comparison::NotEqual, *pair),
        ast::BinOpKind::Lt => compare(Comparison::Less, *pair),
        ast::BinOpKind::Lte => compare(Comparison::LessOrEqual, *pair),
        ast::BinOpKind::Gt => compare(Comparison::Greater, *pair),
        ast::BinOpKind::Gte => compare(Comparison::GreaterOrEqual, *pair),
        ast::BinOpKind::In => compare(Comparison::In, *pair),
        ast::BinOpKind::Add => ExprKind::Arithmetic(Operator::Add, pair),
        ast::BinOpKind::Sub => ExprKind::Arithmetic(Operator::Subtract, pair),
        ast::BinOpKind::Mul => ExprKind::Arithmetic(Operator::Multiply, pair),
        ast::BinOpKind::Div => ExprKind::Arithmetic(Operator::Divide, pair),
        ast::BinOpKind::FloorDiv => ExprKind::Arithmetic(Operator::FloorDivide, pair),
        ast::BinOpKind::Rem => ExprKind::Arithmetic(Operator::Remainder, pair),
        ast::BinOpKind::Pow => ExprKind::Arithmetic(Operator::Power, pair),
        ast::BinOpKind::Concat => ExprKind::Arithmetic(Operator::Concatenate, pair),
    }
}
