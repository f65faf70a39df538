//! The modules that let time pass: `pause` and `wait_for`.

use std::time::Duration;

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::map;

pub static PAUSE: Module = Module {
    name: "ansible.builtin.pause",
    aliases: &[],
    summary: "Waits for a time, and at least a second.",
    params: &[&[
        Param::new("seconds", Type::Float, "How long, in whole seconds."),
        Param::new("minutes", Type::Float, "How long, in whole minutes."),
        Param::new("prompt", Type::Str, "Has no effect: nobody is there to answer."),
        Param::new("echo", Type::Bool, "Has no effect.").default("true"),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint { waits: true, ..Footprint::default() },
    run: |call| Box::pin(pause(call)),
};

/// The local time as results show it.
pub fn wall_clock() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}

async fn pause(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["minutes", "seconds"])?;
    let whole = |name| Some(call.args.get(name)?.as_number()? as u32);
    let length = whole("seconds").or(whole("minutes").map(|minutes| minutes.saturating_mul(60))).map(|s| s.max(1));
    let mut result = map! { "changed" => false, "rc" => 0, "stderr" => "", "start" => wall_clock() };
    match length {
        Some(seconds) => call.services.worker.idle(tokio::time::sleep(Duration::from_secs(seconds.into()))).await,
        None => drop(result.insert("warnings", vec!["Not waiting for response to prompt as stdin is not interactive"])),
    }
    let (amount, unit) = match (whole("seconds"), length.unwrap_or(0)) {
        (Some(_), seconds) => (seconds, "seconds"),
        (None, seconds) => (seconds / 60, "minutes"),
    };
    result.update(&map! {
        "stdout" => format!("Paused for {amount}.0 {unit}"), "stop" => wall_clock(), "delta" => length.unwrap_or(0),
        "echo" => call.args.flag("echo"), "user_input" => "",
    });
    Ok(result.into())
}
