//! Lowers minijinja's statements to our own, noting on the way what the template mentions.

use std::sync::Arc;

use minijinja::machinery::{Span, ast};

use super::patch::Patched;
use super::tree::{Argument, Binding, Body, Expr, ExprKind, For, Macro, Stmt, Target, Template};
use super::{Dialect, Fault};
use crate::diagnostic::Source;
use crate::template::Mentions;
use crate::value::{Text, Value};

pub(super) struct Lowering<'a> {
    pub source: &'a str,
    pub patched: &'a Patched,
    pub dialect: &'a Dialect,
    pub mentions: Mentions,
    /// The names that are certainly the template's own at this point.
    pub locals: Vec<Text>,
    /// Whether the innermost macro has used `varargs`, and `kwargs`.
    pub uses_extras: [bool; 2],
    pub sees_identity: bool,
    pub in_print: bool,
    pub depth: usize,
    /// The body of a `set` or `filter` block, waiting to become the input of its first filter.
    pub captured: Option<Expr>,
    blocks: Vec<(Text, Body)>,
}

pub fn template(
    root: &ast::Stmt<'_>,
    source: &Arc<Source>,
    patched: &Patched,
    dialect: &Dialect,
) -> Result<Template, Fault> {
    let mut lowering = Lowering {
        source: &source.text,
        patched,
        dialect,
        mentions: Mentions::default(),
        locals: Vec::new(),
        uses_extras: [false; 2],
        sees_identity: false,
        in_print: false,
        depth: 0,
        captured: None,
        blocks: Vec::new(),
    };
    Ok(Template {
        body: Arc::new([lowering.statement(root)?]),
        source: source.clone(),
        blocks: lowering.blocks,
        mentions: lowering.mentions.without_repeats(),
        sees_identity: lowering.sees_identity,
        lone_variable: None,
        final_newlines: 0,
        newline: dialect.newline.as_str().into(),
    })
}

impl<'a> Lowering<'a> {
    pub fn start(&self, span: Span) -> u32 {
        self.patched.original(span.start_offset)
    }

    pub fn original(&self, span: Span) -> &'a str {
        self.source.get(self.start(span) as usize..self.patched.original(span.end_offset) as usize).unwrap_or_default()
    }

    /// Runs `lower` with `names` as locals. What it sets is forgotten afterwards.
    fn scoped<T>(&mut self, names: &[&str], lower: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let outer = self.locals.len();
        self.locals.extend(names.iter().map(|name| Text::from(*name)));
        let lowered = lower(self);
        self.locals.truncate(outer);
        lowered
    }

    fn body(&mut self, statements: &[ast::Stmt<'_>]) -> Result<Body, Fault> {
        self.scoped(&[], |this| statements.iter().map(|statement| this.statement(statement)).collect())
    }

    fn statement(&mut self, statement: &ast::Stmt<'_>) -> Result<Stmt, Fault> {
        self.in_print = matches!(statement, ast::Stmt::EmitExpr(_));
        Ok(match statement {
            // An `if` with only an `else` is a plain sequence.
            ast::Stmt::Template(root) => Stmt::If(Vec::new(), self.body(&root.children)?),
            ast::Stmt::EmitRaw(text) => Stmt::Text(self.text(text.span())),
            ast::Stmt::EmitExpr(print) => Stmt::Print(self.expr(&print.expr)?),
            ast::Stmt::Do(wrapped) => {
                let spread = |argument| match argument {
                    Argument::Positional(e)
                    | Argument::Named(_, e)
                    | Argument::Spread(e)
                    | Argument::SpreadNamed(e) => e,
                };
                let items = self.arguments(&wrapped.call.args)?.into_iter().map(spread).collect();
                Stmt::Do(Expr { kind: ExprKind::Tuple(items), at: self.start(wrapped.span()) })
            }
            ast::Stmt::IfCond(first) => self.branches(first)?,
            ast::Stmt::ForLoop(each) => Stmt::For(Arc::new(self.for_loop(each)?)),
            ast::Stmt::Set(set) => {
                let value = self.expr(&set.expr)?;
                Stmt::Set(self.target(&set.target)?, value)
            }
            ast::Stmt::SetBlock(set) => {
                let value = self.capture(&set.body, set.filter.as_ref(), set.span())?;
                Stmt::Set(self.target(&set.target)?, value)
            }
            ast::Stmt::FilterBlock(block) => {
                Stmt::Print(self.capture(&block.body, Some(&block.filter), block.span())?)
            }
            ast::Stmt::WithBlock(with) => self.with(with)?,
            ast::Stmt::AutoEscape(block) => match &block.enabled {
                ast::Expr::Const(flag) if !flag.value.is_true() => Stmt::With(Vec::new(), self.body(&block.body)?),
                _ => {
                    return Err(Fault {
                        message: "`autoescape` is not supported".into(),
                        at: self.start(block.span()),
                    });
                }
            },
            ast::Stmt::Macro(definition) => {
                self.locals.push(definition.name.into());
                Stmt::Macro(self.macro_definition(definition)?)
            }
            ast::Stmt::CallBlock(block) => {
                let at = self.start(block.call_expr_span);
                let mut call = self.call(&block.call)?;
                let caller = Expr { kind: ExprKind::Caller(self.macro_definition(&block.macro_decl)?), at };
                if let ExprKind::Call(_, arguments) = &mut call {
                    arguments.push(Argument::Named("caller".into(), caller));
                }
                Stmt::Print(Expr { kind: call, at })
            }
            ast::Stmt::Block(block) => {
                let body = self.scoped(&["super"], |this| this.body(&block.body))?;
                self.blocks.push((block.name.into(), body));
                Stmt::Block(block.name.into())
            }
            ast::Stmt::Extends(extends) => Stmt::Extends(self.file_name(&extends.name)?),
            ast::Stmt::Include(include) => Stmt::Include {
                name: self.file_name(&include.name)?,
                ignore_missing: include.ignore_missing,
                with_context: self.context_marker(include.span()) != Some("without"),
            },
            ast::Stmt::Import(import) => {
                let binding = Binding::Module(self.declare(&import.name)?);
                self.import(&import.expr, binding, import.span())?
            }
            ast::Stmt::FromImport(import) => {
                let names = import
                    .names
                    .iter()
                    .map(|(name, alias)| Ok((self.name(name)?, self.declare(alias.as_ref().unwrap_or(name))?)));
                let binding = Binding::Names(names.collect::<Result<_, Fault>>()?);
                self.import(&import.expr, binding, import.span())?
            }
            ast::Stmt::Break(_) => Stmt::Break,
            ast::Stmt::Continue(_) => Stmt::Continue,
        })
    }

    fn text(&self, span: Span) -> Text {
        let [open, close] = &self.dialect.block;
        // minijinja trims the newline after `{% raw %}`, and Jinja2 does not.
        let follows_raw = || {
            let tag = self.source.get(..self.start(span) as usize)?.strip_suffix('\n')?.strip_suffix(close)?;
            tag.trim_end().strip_suffix("raw")?.trim_end().trim_end_matches(['-', '+']).strip_suffix(open)
        };
        let restored = follows_raw().map_or("", |_| "\n");
        [restored, self.original(span)].concat().replace('\n', &self.dialect.newline).into()
    }

    fn branches(&mut self, first: &ast::IfCond<'_>) -> Result<Stmt, Fault> {
        let (mut branches, mut branch) = (Vec::new(), first);
        loop {
            self.in_print = false;
            branches.push((self.expr(&branch.expr)?, self.body(&branch.true_body)?));
            match &branch.false_body[..] {
                [ast::Stmt::IfCond(next)] => branch = next,
                otherwise => return Ok(Stmt::If(branches, self.body(otherwise)?)),
            }
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'_>) -> Result<For, Fault> {
        let items = self.expr(&each.iter)?;
        let (target, filter, body) = self.scoped(&["loop"], |this| {
            let target = this.target(&each.target)?;
            let filter = each.filter_expr.as_ref().map(|filter| this.expr(filter)).transpose()?;
            Ok((target, filter, this.body(&each.body)?))
        })?;
        Ok(For { target, items, filter, recursive: each.recursive, body, otherwise: self.body(&each.else_body)? })
    }

    fn with(&mut self, with: &ast::WithBlock<'_>) -> Result<Stmt, Fault> {
        let values: Vec<_> = with.assignments.iter().map(|(_, value)| self.expr(value)).collect::<Result<_, _>>()?;
        self.scoped(&[], |this| {
            let pairs =
                with.assignments.iter().zip(values).map(|((target, _), value)| Ok((this.target(target)?, value)));
            Ok(Stmt::With(pairs.collect::<Result<_, Fault>>()?, this.body(&with.body)?))
        })
    }

    fn capture(&mut self, body: &[ast::Stmt<'_>], filter: Option<&ast::Expr<'_>>, span: Span) -> Result<Expr, Fault> {
        let captured = Expr { kind: ExprKind::Captured(self.body(body)?), at: self.start(span) };
        let Some(filter) = filter else { return Ok(captured) };
        (self.captured, self.in_print) = (Some(captured), false);
        self.expr(filter)
    }

    fn macro_definition(&mut self, definition: &ast::Macro<'_>) -> Result<Arc<Macro>, Fault> {
        let outer = std::mem::take(&mut self.uses_extras);
        let (parameters, body) = self.scoped(&["caller", "varargs", "kwargs"], |this| {
            let required = definition.args.len() - definition.defaults.len();
            let parameters = definition.args.iter().enumerate().map(|(index, name)| {
                let default = index.checked_sub(required).map(|index| this.expr(&definition.defaults[index]));
                Ok((this.declare(name)?, default.transpose()?))
            });
            Ok((parameters.collect::<Result<_, Fault>>()?, this.body(&definition.body)?))
        })?;
        let [takes_varargs, takes_kwargs] = std::mem::replace(&mut self.uses_extras, outer);
        Ok(Arc::new(Macro { name: definition.name.into(), parameters, takes_varargs, takes_kwargs, body }))
    }

    fn import(&mut self, name: &ast::Expr<'_>, binding: Binding, span: Span) -> Result<Stmt, Fault> {
        Ok(Stmt::Import {
            name: self.file_name(name)?,
            binding,
            with_context: self.context_marker(span) == Some("with"),
        })
    }

    /// The `with` or `without` of a statement that ends in `with context` or `without context`.
    fn context_marker(&self, span: Span) -> Option<&'a str> {
        self.original(span).strip_suffix("context")?.split_whitespace().next_back()
    }

    fn file_name(&mut self, name: &ast::Expr<'_>) -> Result<Expr, Fault> {
        let name = self.expr(name)?;
        let choices = if let ExprKind::List(choices) = &name.kind { choices } else { std::slice::from_ref(&name) };
        for choice in choices {
            match &choice.kind {
                ExprKind::Constant(Value::Str(name)) => self.mentions.includes.push(name.clone()),
                _ => self.mentions.any_variable = true,
            }
        }
        Ok(name)
    }

    fn target(&mut self, target: &ast::Expr<'_>) -> Result<Target, Fault> {
        match target {
            ast::Expr::GetAttr(field) => Ok(Target::Field(self.expr(&field.expr)?, field.name.into())),
            ast::Expr::List(list) => {
                list.items.iter().map(|t| self.target(t)).collect::<Result<_, _>>().map(Target::Unpack)
            }
            name => self.declare(name).map(Target::Name),
        }
    }

    fn declare(&mut self, name: &ast::Expr<'_>) -> Result<Text, Fault> {
        self.name(name).inspect(|name| self.locals.push(name.clone()))
    }

    fn name(&self, name: &ast::Expr<'_>) -> Result<Text, Fault> {
        match name {
            ast::Expr::Var(variable) => Ok(variable.id.into()),
            other => Err(Fault { message: "expected a name".into(), at: self.start(other.span()) }),
        }
    }
}
