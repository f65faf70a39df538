//! `async_status`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::map;

pub static ASYNC_STATUS: Module = Module {
    name: "ansible.builtin.async_status",
    aliases: &[],
    summary: "Tells how far a task started with `async` and `poll: 0` has come.",
    params: &[&[
        Param::new("jid", Type::Str, "The task's `ansible_job_id`.").required(),
        Param::new("mode", Type::Str, "`cleanup` forgets the job.").choices(&["status", "cleanup"]).default("status"),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    // What follows expects to see whatever the job did.
    footprint: |_| Footprint::unknown(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (id, jobs) = (call.args.text("jid"), call.scope.jobs());
    let progress = |finished: i32| map! { "ansible_job_id" => id, "started" => 1, "finished" => finished };
    let job = jobs.get(id).ok_or_else(|| Failure::new("could not find job").with_result(progress(1)))?;
    if call.args.text("mode") == "cleanup" {
        jobs.forget(id);
        return Ok(map! { "ansible_job_id" => id, "erased" => id }.into());
    }
    let mut result = job.get().cloned().unwrap_or_else(|| map! { "stdout" => "", "stderr" => "" });
    result.update(&progress(job.get().is_some().into()));
    Ok(result.into())
}
