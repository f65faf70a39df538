//! `k8s_exec`: runs a command in a container.

use super::{Captured, Container};
use crate::modules::kubernetes::connection;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::process::split_words;
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_exec",
    aliases: &["community.kubernetes.k8s_exec"],
    summary: "Runs a command in a container, in check mode too.",
    params: &[
        super::PARAMS,
        &[Param::new("command", Type::Str, "Split into words as a shell would, but not run by one.").required()],
        connection::PARAMS,
    ],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let words = split_words(call.args.text("command"))
        .map_err(|problem| Failure::new(format!("cannot split the command: {problem}")))?;
    let session = connection::session(call).await?;
    let pod = super::pod(call, &session).await?;
    let name = match call.args.str("container").filter(|name| !name.is_empty()) {
        Some(name) => name.to_owned(),
        // Without the right to read the Pod, the server can still pick its only container.
        None => session.find(&pod).await.ok().flatten().and_then(|pod| first_container(&pod)).unwrap_or_default(),
    };
    let (container, mut stdout) = (Container { session: &session, pod, name }, Captured::default());
    let command: Vec<&str> = words.iter().map(String::as_str).collect();
    let (exit, stderr) = container.run(&command, None, &mut stdout).await.map_err(|error| container.failure(&error))?;
    let stdout = stdout.text();
    let lines = |text: &str| text.lines().collect::<Value>();
    let result = map! {
        "changed" => true,
        "stdout" => &stdout,
        "stderr" => &stderr,
        "stdout_lines" => lines(&stdout),
        "stderr_lines" => lines(&stderr),
        "rc" => exit.code,
        "return_code" => exit.code,
    };
    Ok(Outcome::opaque(result))
}

fn first_container(pod: &Value) -> Option<String> {
    pod["spec"]["containers"].items().next().map(|container| container["name"].to_string())
}
