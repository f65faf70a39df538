//! The modules that work on the operator's own machine: commands, files, archives, HTTP and certificates.

mod command;
mod copy;
mod file;
mod files;
mod stat;
mod wait;

use super::{FreeForm, Module};
use crate::graph::Footprint;
use crate::modules::{Failure, Param, Type};
use crate::value::map;

pub static MODULES: &[&Module] = &[
    &command::COMMAND,
    &command::RAW,
    &command::SCRIPT,
    &command::SHELL,
    &copy::COPY,
    &copy::TEMPLATE,
    &file::FILE,
    &file::TEMPFILE,
    &stat::SLURP,
    &stat::STAT,
    &wait::PAUSE,
    &PING,
];

static PING: Module = Module {
    name: "ansible.builtin.ping",
    aliases: &[],
    summary: "Answers, to show that tasks run.",
    params: &[&[Param::new("data", Type::Str, "The answer; `crash` fails the task.").default("pong")]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| {
        Box::pin(std::future::ready(match call.args.text("data") {
            "crash" => Err(Failure::new("boom")),
            data => Ok(map! { "changed" => false, "ping" => data }.into()),
        }))
    },
};
