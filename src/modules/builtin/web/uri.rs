//! `uri`.

use std::time::Instant;

use http::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};
use reqwest::Response;

use super::{CONNECTION, body, destination, only_if_newer, request, to_disk};
use crate::fetch::{self, Request};
use crate::graph::Footprint;
use crate::modules::builtin::command::unmet_guard;
use crate::modules::builtin::files::{self, ATTRIBUTES, Attributes, Content};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

const PARAMS: &[Param] = &[
    Param::new("method", Type::Str, "The HTTP method.").default("GET"),
    Param::new("body", Type::Raw, "What to send."),
    Param::new("body_format", Type::Str, "How to encode `body`.").default("raw").choices(&[
        "form-multipart",
        "form-urlencoded",
        "json",
        "raw",
    ]),
    Param::new("src", Type::Path, "A file to send, in place of `body`."),
    Param::new("remote_src", Type::Bool, "Take `src` as it stands, without searching the project."),
    Param::new("status_code", Type::List(&Type::Int), "The statuses of success; -1 is no answer.").default("200"),
    Param::new("return_content", Type::Bool, "Return the body as `content`. JSON is always returned as `json`."),
    Param::new("dest", Type::Path, "A file or folder to save the body in."),
    Param::new("timeout", Type::Int, "How many seconds the server may stay silent.").default("30"),
    Param::new("follow_redirects", Type::Str, "`safe` follows only those of GET and HEAD.")
        .default("safe")
        .choices(&["all", "no", "none", "safe", "urllib2", "yes"]),
    Param::new("unix_socket", Type::Path, "Connect to this socket."),
    Param::new("creates", Type::Path, "Send nothing if this file exists."),
    Param::new("removes", Type::Path, "Send nothing unless this file exists."),
];

pub static URI: Module = Module {
    name: "ansible.builtin.uri",
    aliases: &[],
    summary: "Sends an HTTP request.",
    params: &[CONNECTION, PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: false,
    // Even a GET may depend on, or cause, anything.
    footprint: |_| Footprint::unknown(),
    run: |call| Box::pin(uri(call)),
};

async fn uri(call: &Call<'_>) -> Result<Outcome, Failure> {
    if let Some((reason, _)) = unmet_guard(call) {
        return Ok(map! { "changed" => false, "stdout" => format!("skipped, since {reason}") }.into());
    }
    let (mut request, timer) = (prepare(call)?, Instant::now());
    let first_url = request.url.clone();
    call.scope.caveats().note_volatile_read();
    if !request.method.is_safe() {
        call.scope.caveats().note_unrepeatable("sent a request that is no read");
    }
    let mut result = map! { "changed" => false, "status" => -1, "url" => call.args.text("url"), "redirected" => false };
    let msg = match request.send().await {
        Ok(response) => {
            result.update(&header_keys(&response));
            if request.url != first_url {
                result.update(&map! { "redirected" => true, "url" => request.url.as_str() });
            }
            let msg = status_line(&response);
            result.update(&body_keys(call, response).await?);
            msg
        }
        Err(error @ fetch::Error::Failed(_)) => {
            result.update(&call.args.flag("return_content").then_some(("content", "")).into_iter().collect());
            error.to_string()
        }
        Err(invalid) => return Err(invalid.into()),
    };
    result.insert("elapsed", timer.elapsed().as_secs());
    if !is_expected(call, &result["status"]) {
        let expected = &call.args.all()["status_code"];
        let msg = format!("Status code was {} and not {expected}: {msg}", result["status"]);
        return Err(Failure::new(msg).with_result(result));
    }
    result.insert("msg", msg);
    Ok(result.into())
}

fn is_expected(call: &Call<'_>, status: &Value) -> bool {
    call.args.items("status_code").any(|expected| expected == status)
}

fn prepare(call: &Call<'_>) -> Result<Request, Failure> {
    let mut request = request(call, call.args.text("url"))?;
    let method = call.args.text("method").to_uppercase();
    request.method = method.parse().map_err(|_| Failure::new(format!("`{method}` is not an HTTP method")))?;
    let (bytes, content_type) = body::encode(call)?;
    let has_own_type = request.headers.contains_key(CONTENT_TYPE) && call.args.text("body_format") != "form-multipart";
    if let Some(content_type) = content_type.filter(|_| !has_own_type) {
        request.set_header("content-type", &content_type)?;
    }
    if bytes.as_ref().is_none_or(Vec::is_empty) && matches!(method.as_str(), "POST" | "PUT" | "PATCH") {
        request.set_header("content-length", "0")?;
    }
    request.body = bytes.map(Into::into);
    if let Some(dest) = call.args.str("dest").filter(|_| !call.args.flag("force")) {
        only_if_newer(&mut request, &call.path(dest))?;
    }
    Ok(request)
}

fn status_line(response: &Response) -> String {
    if !response.status().is_success() {
        return fetch::complaint(response.status());
    }
    let length = response.headers().get("content-length").and_then(|length| length.to_str().ok());
    format!("OK ({} bytes)", length.unwrap_or("unknown"))
}

/// Each header under its name with `_` for `-`, and the status and cookies.
fn header_keys(response: &Response) -> Map {
    let headers = response.headers();
    let values = |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    // The server is not to say what the executor makes of the task.
    let is_reserved = |key: &str| {
        key.starts_with('_')
            || key.starts_with("ansible_")
            || ["changed", "failed", "skipped", "rc", "diff", "warnings", "results", "url", "redirected"].contains(&key)
    };
    let mut keys: Map = headers
        .keys()
        .map(|name| (name.as_str().replace('-', "_"), values(name).collect::<Vec<_>>().join(", ")))
        .filter(|(key, _)| !is_reserved(key))
        .collect();
    if let Some(location) = values(&LOCATION).next().and_then(|location| response.url().join(&location).ok()) {
        keys.insert("location", location.as_str());
    }
    let cookies: Vec<_> =
        values(&SET_COOKIE).filter_map(|line| Some(line.split(';').next()?.trim().to_owned())).collect();
    keys.update(&map! {
        "status" => response.status().as_u16(),
        "cookies" => cookies.iter().filter_map(|cookie| cookie.split_once('=')).collect::<Map>(),
        "cookies_string" => cookies.join("; "),
    });
    keys
}

async fn body_keys(call: &Call<'_>, response: Response) -> Result<Map, Failure> {
    let status = response.status().as_u16();
    if call.args.get("dest").is_some() && status != 304 && is_expected(call, &status.into()) {
        let shown = destination(call, response.url(), Some(&response));
        let download = to_disk(call, response).await?;
        return files::blocking(call, move |job| {
            let path = job.resolve(&shown);
            let mut keys = job.ensure(&path, Content::File(&download), &Attributes::of(&job.args)?)?;
            keys.insert("path", shown.as_path());
            Ok(files::summary(&path, keys))
        })
        .await;
    }
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let media_type = content_type.split([';', ',']).next().unwrap_or_default().trim().to_lowercase();
    let is_json = ["/json", "+json", "/javascript"].iter().any(|end| media_type.ends_with(end));
    let mut keys = Map::new();
    if is_json || call.args.flag("return_content") {
        let bytes = fetch::body(response, call.args.flag("decompress")).await?;
        if is_json && let Ok(json) = serde_json::from_slice::<Value>(&bytes) {
            keys.insert("json", json);
        }
        if call.args.flag("return_content") {
            keys.insert("content", &*String::from_utf8_lossy(&bytes));
        }
    }
    Ok(keys)
}
