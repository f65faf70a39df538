//! The interpreter as a script meets it: its functions and its limits.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, Engine, EvalAltResult, Module};
use tokio::sync::{mpsc, oneshot};

use super::convert;
use crate::value::Value;

const MAX_OPERATIONS: u64 = 10_000_000;
/// These two hold for each value, with all that it contains.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_ITEMS: usize = 1_000_000;
const MAX_CALL_DEPTH: usize = 64;
const MAX_EXPRESSION_DEPTH: usize = 128;
const MAX_VARIABLES: usize = 256;
const OPERATIONS_BETWEEN_CLOCK_CHECKS: u64 = 256;

pub type Thrown<T> = Result<T, Box<EvalAltResult>>;

/// An `Err` is thrown in the script.
type Answer = oneshot::Sender<Result<Value, String>>;

/// A script's questions, each with the way to answer it. Dropping this stops the script.
type Conversation<Q> = mpsc::Receiver<(Q, Answer)>;

/// Building the function tables is the costly part of making an engine.
static LIBRARIES: LazyLock<[Arc<Module>; 2]> =
    LazyLock::new(|| [StandardPackage::new().as_shared_module(), Arc::new(our_library())]);

fn our_library() -> Module {
    let mut library = Module::new();
    library.set_native_fn("b64encode", |text: &str| Ok(BASE64_STANDARD.encode(text)));
    library.set_native_fn("b64decode", |text: &str| {
        let bytes = BASE64_STANDARD.decode(text).map_err(|error| format!("b64decode: {error}"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    });
    // The standard `sleep` would escape the time limit.
    let refuse = || -> Thrown<()> { Err("a script may not sleep: use `until` on its task".into()) };
    library.set_native_fn("sleep", move |_: rhai::INT| refuse());
    library.set_native_fn("sleep", move |_: rhai::FLOAT| refuse());
    library
}

pub fn engine() -> Engine {
    let mut engine = Engine::new_raw();
    for library in LIBRARIES.iter() {
        engine.register_global_module(library.clone());
    }
    // Text is never code, and what is printed could not be masked.
    engine.disable_symbol("eval").disable_symbol("print").disable_symbol("debug");
    engine
        .set_max_operations(MAX_OPERATIONS)
        .set_max_string_size(MAX_TEXT_BYTES)
        .set_max_array_size(MAX_ITEMS)
        .set_max_map_size(MAX_ITEMS)
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH)
        .set_max_variables(MAX_VARIABLES);
    engine
}

/// Names the limit, if that is what `error` is about.
pub fn limit_passed(error: &EvalAltResult) -> Option<String> {
    let limit = match error {
        EvalAltResult::ErrorTooManyOperations(_) => format!("{MAX_OPERATIONS} operations"),
        EvalAltResult::ErrorStackOverflow(_) => format!("{MAX_CALL_DEPTH} nested calls"),
        EvalAltResult::ErrorTooManyVariables(_) => format!("{MAX_VARIABLES} variables"),
        EvalAltResult::ErrorDataTooLarge(..) => {
            format!("{} MiB of text or {MAX_ITEMS} items in one value", MAX_TEXT_BYTES >> 20)
        }
        _ => return None,
    };
    Some(format!("the script passed the limit of {limit}"))
}

/// An engine for one call.
pub struct Sandbox {
    pub engine: Engine,
    pub limit: Duration,
    deadline: Arc<Mutex<Instant>>,
}

impl Sandbox {
    pub fn new(limit: Duration) -> Sandbox {
        Sandbox::stopping_when(limit, || crate::isolation::check().is_err())
    }

    /// For a script that asks questions. Also returns the function that asks one; waiting does not count as its time.
    pub fn conversing<Q: Send + 'static>(
        limit: Duration,
    ) -> (Sandbox, Conversation<Q>, impl Fn(Q) -> Thrown<Dynamic> + Clone + Send + Sync + 'static) {
        let (questions, conversation) = mpsc::channel::<(Q, Answer)>(1);
        let listener = questions.clone();
        let sandbox = Sandbox::stopping_when(limit, move || listener.is_closed());
        let deadline = sandbox.deadline.clone();
        let ask = move |question: Q| {
            let (began, (answer, answered)) = (Instant::now(), oneshot::channel());
            let answer = questions.blocking_send((question, answer)).ok().and_then(|()| answered.blocking_recv().ok());
            *deadline.lock() += began.elapsed();
            let answer = answer.ok_or(EvalAltResult::ErrorTerminated(Dynamic::UNIT, rhai::Position::NONE))?;
            Ok(answer.and_then(|value| convert::to_script(&value))?)
        };
        (sandbox, conversation, ask)
    }

    fn stopping_when(limit: Duration, abandoned: impl Fn() -> bool + Send + Sync + 'static) -> Sandbox {
        let deadline = Arc::new(Mutex::new(Instant::now() + limit));
        let (mut engine, due) = (engine(), deadline.clone());
        engine.on_progress(move |operations| {
            let checks = operations.is_multiple_of(OPERATIONS_BETWEEN_CLOCK_CHECKS);
            (checks && (abandoned() || Instant::now() > *due.lock())).then_some(Dynamic::UNIT)
        });
        Sandbox { engine, limit, deadline }
    }
}
