//! `fail`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::map;

pub static FAIL: Module = Module {
    name: "ansible.builtin.fail",
    aliases: &[],
    summary: "Fails with a message.",
    params: &[&[Param::new("msg", Type::Raw, "What to say.").default("Failed as requested from task")]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let msg = &call.args.all()["msg"];
    Err(Failure::new(msg.to_string()).with_result(map! { "msg" => msg }))
}
