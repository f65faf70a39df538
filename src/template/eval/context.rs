//! What the template strings of one request share: the host, the lazy variables, and the budget.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Conversion, Render};
use crate::isolation;
use crate::template::syntax::tree::Template;
use crate::template::syntax::{Dialect, Parsed};
use crate::template::{Engine, Error, ErrorKind, Host, Outside, limits};
use crate::value::{Content, Map, Text, Value};

/// How often a render asks whether it is to stop.
const STEPS_BETWEEN_CHECKS: usize = 1024;

/// What a request has used, with everything that it caused to be rendered.
pub struct Budget {
    steps: Cell<usize>,
    stack_base: usize,
    /// How often something was done that could give another result next time.
    impurities: Cell<usize>,
}

impl Budget {
    pub fn start() -> Budget {
        Budget { steps: Cell::new(0), stack_base: stack_position(), impurities: Cell::new(0) }
    }

    pub fn spend(&self, steps: usize) -> Result<(), Error> {
        let before = self.steps.replace(self.steps.get().saturating_add(steps));
        if before / STEPS_BETWEEN_CHECKS != self.steps.get() / STEPS_BETWEEN_CHECKS {
            isolation::check()?;
        }
        if self.steps.get() > limits::STEPS {
            return Err(Error::failed(format!("the template takes more than {} steps", limits::STEPS)));
        }
        if self.stack_base.abs_diff(stack_position()) > limits::STACK_BYTES {
            return Err(Error::failed("macros, includes or variables are nested too deeply"));
        }
        Ok(())
    }

    pub fn note_impurity(&self) {
        self.impurities.set(self.impurities.get() + 1);
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

pub struct Context<'a> {
    pub engine: &'a Engine,
    pub host: &'a dyn Host,
    pub budget: &'a Budget,
    pub native: bool,
    /// A template file's own variables, which outrank the host's.
    pub overrides: Option<Map>,
    /// Where `include` and `import` look, and how they read what they find.
    pub files: Option<(&'a [PathBuf], &'a Dialect)>,
    /// Lazy variables that would render the same again.
    settled: RefCell<HashMap<Text, Value>>,
    in_progress: RefCell<Vec<Text>>,
}

impl<'a> Context<'a> {
    pub fn new(engine: &'a Engine, host: &'a dyn Host, budget: &'a Budget) -> Context<'a> {
        Context {
            engine,
            host,
            budget,
            native: engine.settings().jinja2_native,
            overrides: None,
            files: None,
            settled: RefCell::default(),
            in_progress: RefCell::default(),
        }
    }

    pub fn conversion(&self) -> Conversion {
        if self.native { Conversion::Native } else { Conversion::Collections }
    }

    pub fn before(&self, what: Outside<'_>) -> Result<(), Error> {
        self.budget.note_impurity();
        self.host.before(what)
    }

    /// To be called before drawing a random number.
    pub fn before_random(&self) {
        self.budget.note_impurity();
        self.host.caveats().note_volatile_read();
    }

    pub fn raw_variable(&self, name: &str) -> Result<Option<Value>, Error> {
        match self.overrides.as_ref().and_then(|overrides| overrides.get(name)) {
            Some(value) => Ok(Some(value.clone())),
            None => self.host.variable(name),
        }
    }

    /// The variable, rendered.
    pub fn variable(&self, name: &Text) -> Result<Option<Value>, Error> {
        if let Some(value) = self.settled.borrow().get(name) {
            return Ok(Some(value.clone()));
        }
        let Some(raw) = self.raw_variable(name)? else { return Ok(None) };
        if !raw.holds(Content::Template) {
            self.host.secrets().add_variable(name, &raw);
            return Ok(Some(raw.without_tuples()));
        }
        let impurities = self.budget.impurities.get();
        let value = self.expand_variable(name, &raw)?;
        self.host.secrets().add_variable(name, &value);
        if self.budget.impurities.get() == impurities {
            self.settled.borrow_mut().insert(name.clone(), value.clone());
        }
        Ok(Some(value))
    }

    pub(super) fn expand_variable(&self, name: &Text, raw: &Value) -> Result<Value, Error> {
        if let Some(start) = self.in_progress.borrow().iter().position(|outer| outer == name) {
            let cycle: String = self.in_progress.borrow()[start..].iter().map(|name| format!("{name} -> ")).collect();
            let message = format!("recursive loop detected: `{name}` is defined through itself ({cycle}{name})");
            return Err(Error { culprit: Some(name.clone()), ..Error::failed(message) });
        }
        self.in_progress.borrow_mut().push(name.clone());
        let value = self.expand(raw).and_then(limits::check_value);
        self.in_progress.borrow_mut().pop();
        value.map_err(|mut error| {
            if error.kind != ErrorKind::Blocked {
                error.via.push(name.clone());
            }
            error
        })
    }

    /// Renders the templates in `value`, at any depth.
    pub fn expand(&self, value: &Value) -> Result<Value, Error> {
        self.expand_with(value, &mut |text| self.engine.parse(text))
    }

    /// As [`Context::expand`]. `parse` is asked for each template, in the order in which they are written.
    pub fn expand_with(&self, value: &Value, parse: &mut dyn FnMut(&Text) -> Parsed) -> Result<Value, Error> {
        match value {
            Value::Str(text) if text.is_template() => self.render(&parse(text)?, self.conversion()),
            Value::List(list) | Value::Tuple(list) if value.holds(Content::Template) => {
                list.iter().map(|item| self.expand_with(item, parse)).collect()
            }
            Value::Map(map) if value.holds(Content::Template) => {
                let entries = map.iter().map(|(key, value)| Ok((key, self.expand_with(value, parse)?)));
                entries.collect::<Result<Map, Error>>().map(Value::Map)
            }
            other => Ok(other.clone().without_tuples()),
        }
    }

    pub fn render(&self, template: &Arc<Template>, conversion: Conversion) -> Result<Value, Error> {
        if let Some(name) = template.lone_variable.as_ref().filter(|_| conversion != Conversion::Never)
            && let Some(kept @ (Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_))) =
                self.raw_variable(name)?
        {
            return Ok(kept);
        }
        Render::new(self, conversion, template.sees_identity).run(template)
    }
}
