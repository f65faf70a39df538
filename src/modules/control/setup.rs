//! `setup`: facts about the machine that we run on. None of them needs another program or the network.

use jiff::ZonedDateTime;
use nix::unistd::{Gid, Uid, User};

use crate::disk;
use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static SETUP: Module = Module {
    name: "ansible.builtin.setup",
    aliases: &["gather_facts", "ansible.builtin.gather_facts"],
    summary: "Gathers facts: date and time, environment, user, platform, distribution, processors and memory.",
    params: &[&[
        Param::new("gather_subset", Type::List(&Type::Str), "Groups of facts to gather, or with `!` to leave out.")
            .default("all"),
        Param::new("filter", Type::List(&Type::Str), "Keep only the facts whose names match one of these wildcards."),
        Param::new("gather_timeout", Type::Int, "Has no effect: gathering never waits."),
        Param::new("parallel", Type::Bool, "Has no effect."),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    // Like a wait, it must see the time after the tasks before it.
    footprint: |_| Footprint { waits: true, ..Footprint::default() },
    run: |call| Box::pin(run(call)),
};

struct Subset {
    name: &'static str,
    /// Part of `min`, which is gathered unless `!min` says otherwise.
    minimal: bool,
    gather: fn(&ZonedDateTime) -> Map,
}

const SUBSETS: [Subset; 6] = [
    Subset { name: "date_time", minimal: true, gather: date_time },
    Subset { name: "env", minimal: true, gather: |_| environment() },
    Subset { name: "user", minimal: true, gather: |_| user() },
    Subset { name: "platform", minimal: true, gather: |_| platform() },
    Subset { name: "distribution", minimal: true, gather: |_| distribution() },
    Subset { name: "hardware", minimal: false, gather: |_| hardware() },
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let patterns = call.args.strings("filter");
    let wanted = |name: &str| {
        let short = name.trim_start_matches("ansible_");
        patterns.is_empty()
            || patterns.iter().any(|pattern| disk::matches(pattern, name) || disk::matches(pattern, short))
    };
    let facts = gather_facts(&call.args.strings("gather_subset"), &ZonedDateTime::now());
    let facts: Map = facts.iter().filter(|(name, _)| wanted(&name.to_string())).collect();
    Ok(map! { "ansible_facts" => facts }.into())
}

/// The facts of the given `gather_subset` as of `now`, under their `ansible_` names.
pub fn gather_facts(subsets: &[&str], now: &ZonedDateTime) -> Map {
    let asks = |name: &str| subsets.contains(&name);
    let refuses = |name: &str| subsets.iter().any(|subset| subset.strip_prefix('!') == Some(name));
    let everything = !refuses("all") && (asks("all") || subsets.iter().all(|subset| subset.starts_with('!')));
    let chosen = |subset: &&Subset| {
        asks(subset.name) || !refuses(subset.name) && (everything || subset.minimal && !refuses("min"))
    };
    let mut facts = Map::new();
    for subset in SUBSETS.iter().filter(chosen) {
        for (name, value) in (subset.gather)(now).iter() {
            facts.insert(format!("ansible_{name}"), value.clone().into_unsafe());
        }
    }
    facts
}

fn date_time(now: &ZonedDateTime) -> Map {
    const LOCAL: [(&str, &str); 18] = [
        ("year", "%Y"),
        ("month", "%m"),
        ("weekday", "%A"),
        ("weekday_number", "%w"),
        ("weeknumber", "%W"),
        ("day", "%d"),
        ("hour", "%H"),
        ("minute", "%M"),
        ("second", "%S"),
        ("epoch", "%s"),
        ("epoch_int", "%s"),
        ("date", "%Y-%m-%d"),
        ("time", "%H:%M:%S"),
        ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
        ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
        ("tz", "%Z"),
        ("tz_dst", "%Z"),
        ("tz_offset", "%z"),
    ];
    const UTC: [(&str, &str); 2] = [("iso8601_micro", "%Y-%m-%dT%H:%M:%S.%6fZ"), ("iso8601", "%Y-%m-%dT%H:%M:%SZ")];
    let local = LOCAL.map(|(name, format)| (name, now.strftime(format).to_string()));
    let utc = UTC.map(|(name, format)| (name, now.timestamp().strftime(format).to_string()));
    map! { "date_time" => local.into_iter().chain(utc).collect::<Map>() }
}

fn environment() -> Map {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    map! { "env" => std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect::<Map>() }
}

fn user() -> Map {
    let (uid, gid) = (Uid::current().as_raw(), Gid::current().as_raw());
    let mut facts = map! {
        "user_uid" => uid,
        "user_gid" => gid,
        "real_user_id" => uid,
        "real_group_id" => gid,
        "effective_user_id" => Uid::effective().as_raw(),
        "effective_group_id" => Gid::effective().as_raw(),
    };
    // A Pod may run as a user that the image does not know.
    if let Ok(Some(user)) = User::from_uid(Uid::current()) {
        facts.update(
            &map! { "user_id" => user.name, "user_dir" => user.dir.as_path(), "user_shell" => user.shell.as_path() },
        );
    }
    facts
}

fn platform() -> Map {
    let Ok(system) = nix::sys::utsname::uname() else { return Map::new() };
    let node = system.nodename().to_string_lossy();
    let (host, domain) = node.split_once('.').unwrap_or((&node, ""));
    let text = |text: &std::ffi::OsStr| Value::from(text.to_string_lossy().as_ref());
    map! {
        "system" => text(system.sysname()),
        "kernel" => text(system.release()),
        "kernel_version" => text(system.version()),
        "machine" => text(system.machine()),
        "architecture" => text(system.machine()),
        "nodename" => node.as_ref(),
        "fqdn" => node.as_ref(),
        "hostname" => host,
        "domain" => domain,
    }
}

fn distribution() -> Map {
    let Ok(release) = ini::Ini::load_from_file("/etc/os-release") else { return Map::new() };
    let field = |name| release.general_section().get(name).unwrap_or_default();
    let name = match field("ID") {
        "rhel" => "RedHat",
        _ => field("NAME").split(' ').next().unwrap_or_default(),
    };
    let lineage = format!("{} {}", field("ID"), field("ID_LIKE"));
    let families = [("debian", "Debian"), ("fedora", "RedHat"), ("rhel", "RedHat"), ("suse", "Suse")];
    map! {
        "distribution" => name,
        "distribution_version" => field("VERSION_ID"),
        "distribution_major_version" => field("VERSION_ID").split('.').next(),
        "distribution_release" => field("VERSION_CODENAME"),
        "os_family" => families.iter().find(|(id, _)| lineage.contains(id)).map_or(name, |(_, family)| family),
    }
}

fn hardware() -> Map {
    let memory = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let mebibytes = |name: &str| {
        let line = memory.lines().find_map(|line| line.strip_prefix(name))?;
        line.trim().trim_end_matches(" kB").parse::<u64>().ok().map(|kibibytes| kibibytes / 1024)
    };
    let processors = std::thread::available_parallelism().ok().map(usize::from);
    map! {
        "memtotal_mb" => mebibytes("MemTotal:"),
        "memfree_mb" => mebibytes("MemFree:"),
        "processor_vcpus" => processors,
        "processor_nproc" => processors,
    }
}
