//! The modules that let time pass: `pause` and `wait_for`.

use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::files::{self, Attempt};
use crate::disk;
use crate::graph::Footprint;
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::{List, Map, map};

/// How much of what a port sends is searched.
const MAX_GREETING: u64 = 1 << 20;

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

pub static WAIT_FOR: Module = Module {
    name: "ansible.builtin.wait_for",
    summary: "Waits for a port or a file to come or go; with neither, for `timeout`.",
    params: &[&[
        Param::new("host", Type::Str, "The host to connect to.").default("127.0.0.1"),
        Param::new("port", Type::Int, "The TCP port."),
        Param::new("path", Type::Path, "A file, in place of a port."),
        Param::new("state", Type::Str, "Whether it is to be there.")
            .default("started")
            .choices(&["absent", "present", "started", "stopped"]),
        Param::new("search_regex", Type::Str, "What the file must hold, or the port must send."),
        Param::new("timeout", Type::Int, "How many seconds to go on for.").default("300"),
        Param::new("delay", Type::Int, "Seconds before the first look."),
        Param::new("sleep", Type::Int, "Seconds between looks.").default("1"),
        Param::new("connect_timeout", Type::Int, "Seconds that one look at a port may take.").default("5"),
        Param::new("msg", Type::Str, "The message on a time-out."),
    ]],
    supports_check_mode: false,
    // Others see a connection, so it must not be made ahead of a task that might forbid it.
    footprint: |known| Footprint {
        waits: true,
        reads_files: known.given("path").is_some(),
        unknown: known.given("port").is_some(),
        ..Footprint::default()
    },
    run: |call| Box::pin(wait_for(call)),
    ..PAUSE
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
        Some(seconds) => call.services.worker.idle(sleep(Duration::from_secs(seconds.into()))).await,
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

async fn wait_for(call: &Call<'_>) -> Result<Outcome, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["path", "port"])?;
    let pattern = args.str("search_regex").map(|text| Regex::new(text, Flags { multi_line: true, ..Flags::default() }));
    let (pattern, timer) = (pattern.transpose()?, Instant::now());
    let wants_absence = matches!(args.text("state"), "stopped" | "absent");
    let polling = async {
        loop {
            match look(call, pattern.as_deref().filter(|_| !wants_absence)).await? {
                Some(groups) if !wants_absence => return Ok::<_, Failure>(Some(groups)),
                None if wants_absence => return Ok(Some(Map::new())),
                _ if timer.elapsed() >= seconds(args, "timeout") => return Ok(None),
                _ => sleep(seconds(args, "sleep").min(seconds(args, "timeout")).max(Duration::from_millis(50))).await,
            }
        }
    };
    let waiting = async {
        sleep(seconds(args, "delay")).await;
        if args.at_least_one_of(&["path", "port"]).is_ok() {
            return polling.await;
        }
        sleep(seconds(args, "timeout")).await;
        Ok(Some(Map::new()))
    };
    let groups = call.services.worker.idle(waiting).await?;
    let mut result = map! { "changed" => false, "elapsed" => timer.elapsed().as_secs() };
    let Some(groups) = groups else {
        return Err(Failure::new(timeout_message(args, wants_absence)).with_result(result));
    };
    result.update(&["state", "port", "search_regex", "path"].into_iter().map(|name| (name, args.get(name))).collect());
    result.update(&map! { "match_groups" => List::new(), "match_groupdict" => Map::new() });
    result.update(&groups);
    Ok(args.str("path").iter().fold(result, |result, path| files::summary(&call.path(path), result)).into())
}

fn seconds(args: &Args, name: &str) -> Duration {
    Duration::from_secs(args.int(name).unwrap_or(0).max(0).cast_unsigned())
}

fn timeout_message(args: &Args, wants_absence: bool) -> String {
    let subject =
        args.str("path").map_or_else(|| format!("{}:{}", args.text("host"), args.all()["port"]), str::to_owned);
    let awaited = match (args.str("search_regex"), args.get("path").is_some()) {
        (_, true) if wants_absence => format!("{subject} to be absent."),
        (_, false) if wants_absence => format!("{subject} to stop."),
        (Some(pattern), _) => format!("search string {pattern} in {subject}"),
        (None, true) => format!("file {subject}"),
        (None, false) => subject,
    };
    args.str("msg").map_or_else(|| format!("Timeout when waiting for {awaited}"), str::to_owned)
}

/// `Some`, with the groups of `pattern`, if the file or port is there and matches.
async fn look(call: &Call<'_>, pattern: Option<&Regex>) -> Result<Option<Map>, Failure> {
    let Some(path) = call.args.str("path").map(|path| call.path(path)) else {
        let patience =
            seconds(&call.args, "connect_timeout").min(seconds(&call.args, "timeout")).max(Duration::from_secs(1));
        return timeout(patience, look_at_port(&call.args, pattern)).await.unwrap_or(Ok(None));
    };
    match pattern {
        Some(pattern) if path.is_file() => {
            let bytes = files::blocking(call, move |_| disk::read(&path).attempt("read", &path)).await?;
            groups(pattern, &bytes)
        }
        _ => Ok((pattern.is_none() && path.exists()).then(Map::new)),
    }
}

async fn look_at_port(args: &Args, pattern: Option<&Regex>) -> Result<Option<Map>, Failure> {
    let port = args.int("port").and_then(|port| u16::try_from(port).ok());
    let port = port.ok_or_else(|| Failure::new("port must be between 0 and 65535"))?;
    let Ok(stream) = TcpStream::connect((args.text("host"), port)).await else { return Ok(None) };
    let Some(pattern) = pattern else { return Ok(Some(Map::new())) };
    let (mut stream, mut greeting) = (stream.take(MAX_GREETING), Vec::new());
    while let Ok(1..) = stream.read_buf(&mut greeting).await {
        if let Some(groups) = groups(pattern, &greeting)? {
            return Ok(Some(groups));
        }
    }
    Ok(None)
}

fn groups(pattern: &Regex, bytes: &[u8]) -> Result<Option<Map>, Failure> {
    let text = String::from_utf8_lossy(bytes);
    Ok(pattern.find(&text, Anchor::Anywhere)?.map(|found| {
        let numbered: List = (1..=pattern.group_count()).map(|index| found.group(index)).collect();
        let named: Map = pattern.group_names().map(|(name, index)| (name, found.group(index))).collect();
        map! { "match_groups" => numbered, "match_groupdict" => named }
    }))
}
