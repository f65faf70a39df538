//! Rhai plugins. A script sees its arguments and nothing else: no files, no network, no other process.
//!
//! Filters and tests run in place. Lookups and modules run on a thread of their own and send their questions back,
//! since only the task can answer them.

mod cluster;
mod convert;
mod sandbox;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rhai::{AST, Dynamic, EvalAltResult, FnAccess, Position};

use super::overdue;
use super::provider::Variables;
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::isolation::block_on;
use crate::template::Error;
use crate::value::{Map, Value};
use sandbox::Sandbox;

/// The function of a lookup or a module.
pub const ENTRY_POINT: &str = "run";

pub struct Script {
    source: Arc<Source>,
    ast: AST,
}

impl Script {
    pub fn compile(file: &Path, text: String) -> Result<Script, Diagnostic> {
        let source = Source::new(file, text);
        match sandbox::engine().compile(&source.text) {
            Ok(ast) => Ok(Script { source, ast }),
            Err(error) => Err(Diagnostic::at(&place(&source, error.position()), error.err_type().to_string())),
        }
    }

    pub fn public_functions(&self) -> impl Iterator<Item = &str> {
        let public = self.ast.iter_functions().filter(|function| function.access == FnAccess::Public);
        // Closures are compiled to functions with a `$` in their names.
        public.map(|function| function.name).filter(|name| !name.contains('$'))
    }

    /// Fails unless there is a function of this name with as many parameters.
    pub fn require(&self, name: &str, parameters: &[&str]) -> Result<(), Diagnostic> {
        if self.ast.iter_functions().any(|function| function.name == name && function.params.len() == parameters.len())
        {
            return Ok(());
        }
        let message = format!("this script must define `fn {name}({})`", parameters.join(", "));
        Err(Diagnostic::at(&place(&self.source, Position::START), message))
    }

    /// Calls a filter or a test.
    pub fn call(&self, name: &str, args: &[Value], options: &Map, limit: Duration) -> Result<Value, Error> {
        let args = self.bind(name, args, options)?;
        Ok(tokio::task::block_in_place(|| self.evaluate(&Sandbox::new(limit), name, &args))?)
    }

    /// Finds the overload whose further parameters are just the keyword arguments, and puts those in its order.
    fn bind(&self, name: &str, args: &[Value], options: &Map) -> Result<Vec<Value>, Error> {
        let overloads = || self.ast.iter_functions().filter(|function| function.name == name);
        let bound =
            overloads().filter(|function| function.params.len() == args.len() + options.len()).find_map(|function| {
                let named = function.params[args.len()..].iter().map(|parameter| options.get(parameter));
                args.iter().map(Some).chain(named).map(Option::<&Value>::cloned).collect()
            });
        bound.ok_or_else(|| {
            let mut forms: Vec<_> =
                overloads().map(|function| format!("{name}({})", function.params.join(", "))).collect();
            forms.sort();
            Error::failed(format!("these arguments do not fit {}", forms.join(" or ")))
        })
    }

    pub fn look_up(
        self: Arc<Self>,
        terms: &[Value],
        options: &Map,
        variables: &Variables<'_>,
        limit: Duration,
    ) -> Result<Value, Error> {
        let (mut sandbox, mut conversation, ask) = Sandbox::conversing::<String>(limit);
        sandbox.engine.register_fn("variable", ask);
        let running = self.spawn(sandbox, vec![terms.iter().collect(), options.clone().into()]);
        while let Some((name, answer)) = block_on(conversation.recv())? {
            // An error here ends the script without its say: it may not catch a `Blocked`.
            let _ = answer.send(Ok(variables.get(&name)?.unwrap_or_default()));
        }
        Ok(block_on(running)??)
    }

    /// Starts the entry point on a thread that may block.
    fn spawn(self: Arc<Self>, sandbox: Sandbox, args: Vec<Value>) -> impl Future<Output = Result<Value, Diagnostic>> {
        let thread = tokio::task::spawn_blocking(move || self.evaluate(&sandbox, ENTRY_POINT, &args));
        async { thread.await.map_err(|error| Diagnostic::new(format!("the script was lost: {error}")))? }
    }

    fn evaluate(&self, sandbox: &Sandbox, name: &str, args: &[Value]) -> Result<Value, Diagnostic> {
        let located = |cause: String| Diagnostic::new(format!("{name} in {}: {cause}", self.source.path.display()));
        let args: Vec<Dynamic> = args.iter().map(convert::to_script).collect::<Result<_, _>>().map_err(located)?;
        let result = sandbox.engine.call_fn(&mut rhai::Scope::new(), &self.ast, name, args);
        convert::from_script(result.map_err(|error| self.explain(*error, sandbox.limit))?).map_err(located)
    }

    fn explain(&self, mut error: EvalAltResult, limit: Duration) -> Diagnostic {
        while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = error {
            error = *inner;
        }
        let place = place(&self.source, error.take_position());
        let message = match error {
            EvalAltResult::ErrorRuntime(thrown, _) => thrown.to_string(),
            EvalAltResult::ErrorTerminated(..) => format!("the script was stopped: {}", overdue(limit)),
            other => sandbox::limit_passed(&other).unwrap_or_else(|| other.to_string()),
        };
        Diagnostic::at(&place, message)
    }
}

fn place(source: &Arc<Source>, position: Position) -> Place {
    let counted = |number: Option<usize>| number.and_then(|number| u32::try_from(number).ok()).unwrap_or(1);
    Place { source: source.clone(), line: counted(position.line()), column: counted(position.position()) }
}
