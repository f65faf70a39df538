//! A script as a module. It reaches the cluster through our own modules, and so gets their cache, ownership, check
//! mode and record of changes.

use std::sync::Arc;
use std::time::Duration;

use rhai::Dynamic;

use super::sandbox::Sandbox;
use super::{Script, convert};
use crate::modules::plugins::program;
use crate::modules::{Call, Change, Failure, Outcome, Registry};
use crate::template::Error;
use crate::value::{Map, Value, map};

/// Each is a function of the same name, which takes the module's arguments and returns its result.
const MODULES: [&str; 5] = ["k8s", "k8s_info", "k8s_json_patch", "k8s_scale", "k8s_status"];
/// The arguments that would let a script read a file or reach another server.
const BEYOND_THE_SANDBOX: [&str; 8] =
    ["src", "template", "kubeconfig", "host", "proxy", "ca_cert", "client_cert", "client_key"];

/// What the script's calls have done so far.
#[derive(Default)]
struct Effects {
    changed: bool,
    changes: Vec<Change>,
}

impl Script {
    pub async fn run_module(self: Arc<Self>, call: &Call<'_>, limit: Duration) -> Result<Outcome, Failure> {
        let (mut sandbox, mut conversation, ask) = Sandbox::conversing(limit);
        for name in MODULES {
            let ask = ask.clone();
            sandbox
                .engine
                .register_fn(name, move |args: rhai::Map| ask((name, convert::from_script(Dynamic::from(args))?)));
        }
        // The conversation ends when the last way to ask is gone.
        drop(ask);
        let check_mode = call.check_mode;
        sandbox.engine.register_fn("check_mode", move || check_mode);

        let running = self.spawn(sandbox, vec![call.args.all().clone().into()]);
        let mut effects = Effects::default();
        while let Some(((name, args), answer)) = conversation.recv().await {
            // A failure is thrown in the script, which may catch it.
            let outcome = run_native(name, args, call).await.inspect_err(|_| call.scope.caveats().note_incomplete());
            let _ = answer.send(effects.record(outcome));
        }
        let returned = running.await.map_err(|diagnostic| Failure::from(Error::from(diagnostic)));
        effects.conclude(returned)
    }
}

async fn run_native(name: &str, args: Value, call: &Call<'_>) -> Result<Outcome, Failure> {
    let module = Registry::native().find(|module| module.short_name() == name);
    let module = module.ok_or_else(|| Failure::new(format!("there is no module {name}")))?;
    let given = args.into_unsafe().as_map().cloned().unwrap_or_default();
    let args = module.validate(&given, &call.services.secrets)?;
    if let Some(argument) = BEYOND_THE_SANDBOX.iter().find(|argument| args.get(argument).is_some()) {
        return Err(Failure::new(format!("a script may not give `{argument}` to {name}")));
    }
    if call.check_mode && !module.supports_check_mode {
        return Ok(map! { "changed" => false, "skipped" => true }.into());
    }
    (module.run)(&Call { args, ..*call }).await
}

impl Effects {
    fn record(&mut self, outcome: Result<Outcome, Failure>) -> Result<Value, String> {
        let (result, changes, failure) = match outcome {
            Ok(Outcome { result, changes, .. }) => (result, changes, None),
            Err(Failure { result, changes, msg, .. }) => (result, changes, Some(msg)),
        };
        self.changed |= result["changed"].is_truthy() || !changes.is_empty();
        self.changes.extend(changes);
        failure.map_or(Ok(result.into()), Err)
    }

    /// A script cannot deny a change that it made.
    fn conclude(self, returned: Result<Value, Failure>) -> Result<Outcome, Failure> {
        let result = returned.and_then(|value| match value {
            Value::Null => Ok(Map::new()),
            Value::Map(result) => Ok(result),
            other => Err(Failure::new(format!("a module must return a map or nothing, not {}", other.type_name()))),
        });
        let changed = if self.changed {
            map! { "changed" => true }
        } else {
            Map::new()
        };
        match result.and_then(program::settle) {
            Ok(mut outcome) => {
                outcome.result.update(&changed);
                Ok(Outcome { changes: self.changes, ..outcome })
            }
            Err(failure) => Err(Failure { changes: self.changes, ..failure.with_result(changed) }),
        }
    }
}
