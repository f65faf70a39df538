//! `assert`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static ASSERT: Module = Module {
    name: "ansible.builtin.assert",
    aliases: &[],
    summary: "Fails unless every condition holds.",
    params: &[&[
        Param::new("that", Type::Expression, "A condition, or a list of them.").required(),
        Param::new("fail_msg", Type::Raw, "What to say if one does not hold.").aliases(&["msg"]),
        Param::new("success_msg", Type::Raw, "What to say if all hold.").default("All assertions passed"),
        Param::new("quiet", Type::Bool, "Print nothing on success."),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    for condition in conditions(call).await {
        if !call.scope.templating(|engine, host| engine.test(&engine.compile_condition(&condition), host)).await? {
            let given = call.args.get("fail_msg");
            let told = given.map_or_else(|| format!("Assertion failed: {condition}"), ToString::to_string);
            let msg = given.cloned().unwrap_or_else(|| "Assertion failed".into());
            let details = map! { "evaluated_to" => false, "assertion" => condition, "msg" => msg };
            return Err(Failure::new(told).with_result(details));
        }
    }
    Ok(map! { "changed" => false, "msg" => call.args.get("success_msg") }.into())
}

async fn conditions(call: &Call<'_>) -> Vec<Value> {
    let that = &call.args.all()["that"];
    if let Some(list) = that.as_list() {
        return list.to_vec();
    }
    // `that: "{{ rules }}"` may name a list. If it does not render, testing it will say why.
    let rendered = match that.as_str() {
        Some(text) if text.starts_with("{{") => {
            call.scope.templating(|engine, host| engine.render_value(that, host)).await.ok()
        }
        _ => None,
    };
    rendered.as_ref().and_then(Value::as_list).map_or_else(|| vec![that.clone()], |list| list.to_vec())
}
