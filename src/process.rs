//! Child processes: each in its own process group, ended with its caller, its output capped.

use std::process::{Command, Output};

/// Runs `command` to its end, feeding it `stdin`. Dropping the future kills its process group.
pub async fn run(_command: Command, _stdin: Option<&[u8]>) -> std::io::Result<Output> {
    todo!()
}

/// Waits for `future` from synchronous code (a lookup, a script), without stalling the runtime's other work.
pub fn block_on<F: Future>(future: F) -> F::Output {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(future))
}
