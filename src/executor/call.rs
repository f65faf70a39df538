//! Calls a task's module, judges the result by `changed_when` and `failed_when`, and repeats it for `until`.

use std::time::Duration;

use futures::future::{BoxFuture, Either, select};
use tokio::time::{Instant, sleep_until};

use super::fault::Fault;
use super::ledger::Need;
use super::state::Written;
use super::task::{Done, TaskRun};
use crate::diagnostic::Diagnostic;
use crate::modules::control::{INCLUDE_VARS, SET_FACT};
use crate::modules::{Action, Call, Failure, Outcome};
use crate::playbook::ModuleCall;
use crate::template::Host;
use crate::value::{Map, Value, map};

const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_DELAY: Duration = Duration::from_secs(5);

/// The least time between two attempts that watch events bring forward.
const SHORTEST_DELAY: Duration = Duration::from_millis(20);

type Outdated = Option<BoxFuture<'static, ()>>;

impl TaskRun<'_, '_> {
    pub(super) async fn call(&self, module: &ModuleCall) -> Result<Done, Fault> {
        let (task, scope, keywords) = (self.task, &self.scope, &self.task.context.keywords);
        let (action, options) = (&module.action, scope.run.options);
        let mut given = scope.mappings(&module.layers).await?;
        given.update(&module.expressions);
        let mut footprint = action.footprint(&given, true);
        footprint.unknown |= task.time_limit.is_some();
        if options.read_only && footprint.has_side_effects() {
            let message = format!("this run is read-only, and `{}` may write", task.action_name);
            return Err(Fault::new(Diagnostic::at(&task.place, message), "the module may write"));
        }
        let environment = scope.mappings(&task.context.environment).await?;
        if !footprint.is_empty() {
            scope.check_host().await?;
            scope.check_user().await?;
        }
        let check_mode = scope.flag(&keywords.check_mode).await?.unwrap_or(options.check);
        let diff_mode = scope.flag(&keywords.diff).await?.unwrap_or(options.diff);
        footprint.absorb(&task.afterwards);
        // A loop's later items may touch other things.
        if task.repeat.is_none() {
            scope.run.ledger.lock().settle(scope.position, footprint.clone());
        }
        self.wait_for(Need::World(footprint)).await?;

        let services = scope.run.services;
        let args = match action.validate(&given, &services.secrets) {
            Ok(args) => args,
            Err(failure) => return self.judged(self.done_from(action, Err(failure), &given).0).await,
        };
        let call = Call {
            args,
            check_mode,
            diff_mode,
            verbosity: options.verbosity,
            environment: &environment,
            scope,
            services,
        };
        if let Some(foresight) = self.foresight() {
            Box::pin(self.foresee(foresight, action, call)).await
        } else if task.may_retry() {
            Box::pin(self.retry(action, &call)).await
        } else {
            Ok(self.attempt(action, &call, None).await?.0)
        }
    }

    async fn retry(&self, action: &Action, call: &Call<'_>) -> Result<Done, Fault> {
        let (task, scope) = (self.task, &self.scope);
        let retries = scope.count(&task.retries).await?.unwrap_or(DEFAULT_RETRIES);
        let delay = scope.seconds(&task.delay).await?.unwrap_or(DEFAULT_DELAY);
        if retries == 0 {
            return Ok(self.attempt(action, call, None).await?.0);
        }
        // An attempt that a watch event brings forward is not counted, so the task is as patient as its author meant.
        let (mut delays, mut delay_ends, mut changes) = (0, None, Vec::new());
        loop {
            let (mut done, outdated) = self.attempt(action, call, Some(delays + 1)).await?;
            changes.append(&mut done.changes);
            let is_satisfied =
                if task.until.is_empty() { done.error.is_none() } else { scope.all_hold(&task.until).await? };
            if is_satisfied || scope.is_abandoned() {
                return Ok(Done { changes, ..done });
            }
            if delay_ends.is_none() && delays == retries {
                return Ok(self.exhausted(Done { changes, ..done }, retries));
            }
            delays += u32::from(delay_ends.is_none());
            let end = delay_ends.unwrap_or_else(|| Instant::now() + delay);
            delay_ends = scope.run.services.worker.idle(wakes_before(end, outdated)).await.then_some(end);
        }
    }

    fn exhausted(&self, mut done: Done, retries: u32) -> Done {
        done.result.update(&map! { "attempts" => retries, "failed" => true });
        let gave_up = format!("`until` did not hold after {retries} retries");
        let place = self.task.until.first().map_or(&self.task.place, |condition| &condition.place);
        done.error = Some(match done.error {
            Some((error, kind)) => (Box::new(error.with_note(format!("it was retried {retries} times"))), kind),
            None => (Box::new(Diagnostic::at(place, gave_up)), "`until` did not hold"),
        });
        done
    }

    pub(super) async fn attempt(
        &self,
        action: &Action,
        call: &Call<'_>,
        number: Option<u32>,
    ) -> Result<(Done, Outdated), Fault> {
        let outcome = if call.check_mode && !action.supports_check_mode() {
            Ok(map! { "skipped" => true, "msg" => format!("`{}` does not support check mode", self.task.action_name) }
                .into())
        } else if self.task.time_limit.is_some() {
            Box::pin(self.in_background(action, call)).await?
        } else {
            let timeout = self.scope.seconds(&self.task.context.keywords.timeout).await?;
            self.within(timeout, action.run(call)).await
        };
        let (mut done, outdated) = self.done_from(action, outcome, call.args.all());
        if let Some(number) = number {
            done.result.insert("attempts", number);
        }
        Ok((self.judged(done).await?, outdated))
    }

    pub(super) async fn within(
        &self,
        limit: Option<Duration>,
        work: impl Future<Output = Result<Outcome, Failure>>,
    ) -> Result<Outcome, Failure> {
        let Some(limit) = limit.filter(|limit| !limit.is_zero()) else { return work.await };
        let began = Instant::now();
        match crate::isolation::timeout(limit, work).await {
            Some(outcome) if outcome.is_ok() || began.elapsed() < limit => outcome,
            _ => {
                self.scope.caveats().note_unrepeatable("stopped a task midway");
                Err(timed_out(&self.task.action_name, limit))
            }
        }
    }

    fn done_from(&self, action: &Action, outcome: Result<Outcome, Failure>, arguments: &Map) -> (Done, Outdated) {
        let (mut done, outdated) = match outcome {
            Ok(Outcome { result, changes, requeue_after, outdated, is_opaque }) => {
                (Done { result, changes, requeue_after, is_opaque, ..Done::default() }, outdated)
            }
            Err(mut failure) => {
                let changes = std::mem::take(&mut failure.changes);
                (Done { changes, ..self.scope.module_fault(failure, self.lines()).into() }, None)
            }
        };
        complete(&mut done.result);
        if done.result["failed"].is_truthy() {
            let (error, kind) = done.error.take().unwrap_or_else(|| {
                let message = done.result["msg"].as_str().unwrap_or("the module failed");
                (Box::new(Diagnostic::at(&self.task.place, message)), "the module failed")
            });
            done.error = Some((with_exit_details(error, &done.result), kind));
        }
        done.written = written_by(action, &done.result, arguments);
        (done, outdated)
    }

    /// Shows the result to the task's own conditions, and lets them overrule it.
    async fn judged(&self, mut done: Done) -> Result<Done, Fault> {
        let (task, scope) = (self.task, &self.scope);
        let Written { facts, included, gathered } = &done.written;
        [gathered, included, facts].into_iter().for_each(|variables| scope.locals.lock().update(variables));
        self.show(&done);
        if done.result["skipped"].is_truthy() {
            return Ok(done);
        }
        if let Err(fault) = self.overrule(&mut done).await {
            done.fail(fault);
        }
        if !(task.changed_when.is_empty() && task.failed_when.is_empty()) {
            self.show(&done);
        }
        if done.is_opaque {
            self.note_opaque(&mut done);
        }
        Ok(done)
    }

    /// A program counts as changed whatever it did, unless a `changed_when` looks at its result. Such a change is no
    /// evidence that anything is still to settle, and nothing says that it would not happen again.
    fn note_opaque(&self, done: &mut Done) {
        let caveats = self.scope.caveats();
        let is_unconditional = self.task.changed_when.iter().all(|it| it.value.raw().to_flag() == Some(true));
        if is_unconditional && done.result["changed"].is_truthy() {
            caveats.note_unrepeatable("ran a command that counts as changed whatever it does");
            done.declared_changed = false;
        }
        if done.result["stderr"].is_truthy() {
            self.scope.run.services.cluster.note_complaint();
        }
        if self.task.register.is_some() {
            caveats.note_volatile_read();
            caveats.note_volatile_text(done.result["stdout"].as_str().unwrap_or_default());
        }
    }

    async fn overrule(&self, done: &mut Done) -> Result<(), Fault> {
        let (task, scope) = (self.task, &self.scope);
        if !task.changed_when.is_empty() {
            done.declared_changed = scope.all_hold(&task.changed_when).await?;
            done.result.insert("changed", done.declared_changed);
            self.show(done);
        }
        let Some(first) = task.failed_when.first() else { return Ok(()) };
        let has_failed = scope.all_hold(&task.failed_when).await?;
        if done.error.is_some() && !has_failed {
            scope.caveats().note_incomplete();
        }
        done.result.update(&map! { "failed" => has_failed, "failed_when_result" => has_failed });
        let own = || {
            (
                Box::new(Diagnostic::at(&first.place, format!("`failed_when` held: {}", first.value.raw()))),
                "`failed_when` held",
            )
        };
        done.error = has_failed.then(|| done.error.take().unwrap_or_else(own));
        Ok(())
    }

    fn show(&self, done: &Done) {
        if let Some(name) = &self.task.register {
            self.scope.locals.lock().insert(name.clone(), Value::from(done.result.clone()).into_unsafe());
        }
    }
}

/// Sleeps until `end`, or until what the task read has changed. True if that came first.
async fn wakes_before(end: Instant, outdated: Outdated) -> bool {
    let sleep = std::pin::pin!(sleep_until(end));
    let Some(outdated) = outdated else {
        sleep.await;
        return false;
    };
    let soonest = Instant::now() + SHORTEST_DELAY;
    let is_early = matches!(select(sleep, outdated).await, Either::Right(_));
    sleep_until(soonest.min(end)).await;
    is_early
}

pub(super) fn timed_out(action: &str, limit: Duration) -> Failure {
    let seconds = limit.as_secs();
    Failure::new(format!("`{action}` did not end within {seconds} s, and was stopped"))
        .with_result(map! { "timedout" => map! { "period" => seconds } })
}

/// Adds the keys that every result has.
pub(super) fn complete(result: &mut Map) {
    for (stream, lines) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if let Some(text) = result[stream].as_str().filter(|_| !result.contains_key(lines)) {
            result.insert(lines, text.lines().collect::<Value>());
        }
    }
    if !result.contains_key("failed") {
        result.insert("failed", result["rc"].is_truthy() && result["rc"] != "0");
    }
    if !result.contains_key("changed") {
        result.insert("changed", false);
    }
}

/// "non-zero return code" alone helps nobody.
fn with_exit_details(mut error: Box<Diagnostic>, result: &Map) -> Box<Diagnostic> {
    /// Whole lines only, since half a secret would escape masking.
    const LONGEST_LINE: usize = 500;
    if let Some(code) = result["rc"].as_i64().filter(|code| *code != 0) {
        let mut lines = ["stdout_lines", "stderr_lines"]
            .into_iter()
            .flat_map(|stream| result[stream].items())
            .filter_map(Value::as_str);
        let last_said = lines.by_ref().filter(|line| !line.trim().is_empty() && line.len() <= LONGEST_LINE).last();
        error.message += &last_said.map_or_else(|| format!(" (exit {code})"), |line| format!(" (exit {code}): {line}"));
    }
    error
}

fn written_by(action: &Action, result: &Map, arguments: &Map) -> Written {
    let Some(facts) = result["ansible_facts"].as_map().cloned() else { return Written::default() };
    if action.is(&SET_FACT) {
        let is_cacheable = arguments["cacheable"].to_flag() == Some(true);
        Written { gathered: if is_cacheable { facts.clone() } else { Map::new() }, facts, ..Written::default() }
    } else if action.is(&INCLUDE_VARS) {
        Written { included: facts, ..Written::default() }
    } else {
        Written {
            gathered: facts.iter().map(|(name, value)| (name, value.clone().into_unsafe())).collect(),
            ..Written::default()
        }
    }
}
