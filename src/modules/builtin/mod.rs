//! The modules that work on the operator's own machine: commands, files, archives, HTTP and certificates.

mod archive;
mod command;
mod copy;
mod crypto;
mod edit;
mod file;
mod files;
mod find;
mod git;
mod stat;
mod wait;
mod web;

use super::{Failure, FreeForm, Module, Param, Type};
use crate::graph::Footprint;
use crate::value::map;

pub static MODULES: &[&Module] = &[
    &archive::ARCHIVE,
    &archive::UNARCHIVE,
    &command::COMMAND,
    &command::RAW,
    &command::SCRIPT,
    &command::SHELL,
    &copy::COPY,
    &copy::TEMPLATE,
    &crypto::CERTIFICATE,
    &crypto::PRIVATE_KEY,
    &crypto::REQUEST,
    &edit::BLOCKINFILE,
    &edit::LINEINFILE,
    &edit::REPLACE,
    &file::FILE,
    &file::TEMPFILE,
    &find::FIND,
    &git::GIT,
    &stat::SLURP,
    &stat::STAT,
    &wait::PAUSE,
    &wait::WAIT_FOR,
    &web::GET_URL,
    &web::URI,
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
