//! `find`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::files::{self, Algorithm, Attempt, Attributes, Job};
use crate::disk;
use crate::graph::Footprint;
use crate::modules::{Args, Failure, FreeForm, Module, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::{Map, Value, map};

const PARAMS: &[Param] = &[
    Param::new("paths", Type::List(&Type::Path), "The folders to search.").required().aliases(&["name", "path"]),
    Param::new("patterns", Type::List(&Type::Str), "A name must match one of these.").aliases(&["pattern"]),
    Param::new("excludes", Type::List(&Type::Str), "A name must match none of these.").aliases(&["exclude"]),
    Param::new("use_regex", Type::Bool, "Those are regular expressions, not shell patterns."),
    Param::new("contains", Type::Str, "A line of the file must start with a match of this."),
    Param::new("read_whole_file", Type::Bool, "`contains` may match anywhere, across lines."),
    Param::new("file_type", Type::Str, "What to find.").default("file").choices(&["any", "directory", "file", "link"]),
    Param::new("age", Type::Str, "At least this old, as `2d`; at most, if negative."),
    Param::new("age_stamp", Type::Str, "Which time `age` is of.")
        .default("mtime")
        .choices(&["atime", "ctime", "mtime"]),
    Param::new("size", Type::Str, "At least this large, as `1m`; at most, if negative."),
    Param::new("mode", Type::Raw, "With these permissions."),
    Param::new("exact_mode", Type::Bool, "If false, any one of those permissions will do.").default("true"),
    Param::new("recurse", Type::Bool, "Search the folders inside too."),
    Param::new("depth", Type::Int, "How many levels to search."),
    Param::new("hidden", Type::Bool, "Find names that start with a dot too."),
    Param::new("follow", Type::Bool, "Follow links."),
    Param::new("get_checksum", Type::Bool, "Report each file's SHA-1."),
    Param::new("limit", Type::Int, "Stop after this many."),
];

pub static FIND: Module = Module {
    name: "ansible.builtin.find",
    aliases: &[],
    summary: "Lists the files that meet some conditions, sorted by name.",
    params: &[PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::reading_files(),
    run: |call| Box::pin(files::run(call, find)),
};

const SECONDS: &[(char, i64)] = &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
const BYTES: &[(char, i64)] = &[('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];

fn find(job: &Job) -> Result<Map, Failure> {
    let conditions = Conditions::of(&job.args)?;
    let count =
        |name| job.args.int(name).and_then(|n| usize::try_from(n).ok()).filter(|n| *n > 0).unwrap_or(usize::MAX);
    let depth = if job.args.flag("recurse") { count("depth") } else { 1 };
    let (mut found, mut skipped, mut examined) = (Vec::new(), Map::new(), 0);
    for shown in job.args.strings("paths") {
        let root = job.resolve(shown);
        if !root.is_dir() {
            skipped.insert(shown, format!("'{shown}' is not a directory"));
            continue;
        }
        let walk = WalkDir::new(&root).min_depth(1).max_depth(depth).follow_links(job.args.flag("follow"));
        for entry in walk.sort_by_file_name() {
            job.proceed()?;
            if found.len() == count("limit") {
                break;
            }
            examined += 1;
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((metadata, entry)) if conditions.hold(&entry, &metadata)? => {
                    let path = Path::new(shown).join(entry.path().strip_prefix(&root).attempt("list", &root)?);
                    found.push(describe(job, &path, &metadata)?);
                }
                Ok(_) => {}
                Err(error) => drop(skipped.insert(error.path().unwrap_or(&root), error.to_string())),
            }
        }
    }
    let warning = |(path, issue)| format!("Skipped '{path}' path due to this access issue: {issue}");
    let msg =
        if skipped.is_empty() { "All paths examined" } else { "Not all paths examined, check warnings for details" };
    let mut result = map! {
        "changed" => false, "matched" => found.len(), "files" => found, "examined" => examined, "msg" => msg,
        "skipped_paths" => skipped.clone(),
    };
    if !skipped.is_empty() {
        result.insert("warnings", skipped.iter().map(warning).collect::<Value>());
    }
    Ok(result)
}

fn describe(job: &Job, shown: &Path, metadata: &Metadata) -> Result<Map, Failure> {
    let mut status = files::status(&shown.to_string_lossy(), metadata);
    if job.args.flag("get_checksum") && metadata.is_file() {
        status.insert("checksum", Algorithm::SHA1.digest_file(&job.resolve(shown)).attempt("read", shown)?);
    }
    Ok(status)
}

struct Conditions<'a> {
    args: &'a Args,
    age: Option<i64>,
    size: Option<i64>,
    mode: Option<u32>,
    now: i64,
}

impl Conditions<'_> {
    fn of(args: &Args) -> Result<Conditions<'_>, Failure> {
        let measure = |name, units| {
            let refusal = || Failure::new(format!("failed to process {name}: {}", args.text(name)));
            args.str(name).map(|text| amount(text, units).ok_or_else(refusal)).transpose()
        };
        let mode = Attributes::of(args)?.mode_from(0, false);
        Ok(Conditions {
            args,
            age: measure("age", SECONDS)?,
            size: measure("size", BYTES)?,
            mode: args.get("mode").map(|_| mode),
            now: jiff::Timestamp::now().as_second(),
        })
    }

    fn hold(&self, entry: &DirEntry, metadata: &Metadata) -> Result<bool, Failure> {
        let name = entry.file_name().to_string_lossy();
        Ok((self.args.flag("hidden") || !name.starts_with('.'))
            && self.fits(metadata)
            && (self.args.items("patterns").next().is_none() || self.any_matches("patterns", &name)?)
            && !self.any_matches("excludes", &name)?
            && (self.args.text("file_type") != "file" || self.has_content(entry.path())?))
    }

    fn fits(&self, metadata: &Metadata) -> bool {
        let reaches =
            |bound: i64, actual: i64| if bound < 0 { actual <= bound.saturating_neg() } else { actual >= bound };
        let stamp = match self.args.text("age_stamp") {
            "atime" => metadata.atime(),
            "ctime" => metadata.ctime(),
            _ => metadata.mtime(),
        };
        let is_of_type = match self.args.text("file_type") {
            "file" => metadata.is_file(),
            "directory" => metadata.is_dir(),
            "link" => metadata.is_symlink(),
            _ => true,
        };
        let has_mode = |mode| {
            if self.args.flag("exact_mode") { metadata.mode() & 0o7777 == mode } else { metadata.mode() & mode != 0 }
        };
        is_of_type
            && self.age.is_none_or(|age| reaches(age, self.now.saturating_sub(stamp)))
            && self.size.is_none_or(|size| !metadata.is_file() || reaches(size, metadata.len().cast_signed()))
            && self.mode.is_none_or(has_mode)
    }

    fn any_matches(&self, param: &str, name: &str) -> Result<bool, Failure> {
        self.args.strings(param).into_iter().try_fold(false, |matched, pattern| {
            if matched || !self.args.flag("use_regex") {
                return Ok(matched || disk::matches(pattern, name));
            }
            Ok(Regex::new(pattern, Flags::default())?.find(name, Anchor::Start)?.is_some())
        })
    }

    fn has_content(&self, path: &Path) -> Result<bool, Failure> {
        let Some(pattern) = self.args.str("contains") else { return Ok(true) };
        let (regex, bytes) = (Regex::new(pattern, Flags::default())?, disk::read(path).attempt("search", path)?);
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        if self.args.flag("read_whole_file") {
            return Ok(regex.find(&text, Anchor::Anywhere)?.is_some());
        }
        let first = text.split_inclusive('\n').find_map(|line| regex.find(line, Anchor::Start).transpose());
        Ok(first.transpose()?.is_some())
    }
}

/// A whole number, and perhaps the letter of a unit.
fn amount(text: &str, units: &[(char, i64)]) -> Option<i64> {
    let text = text.to_lowercase();
    let with_unit = units.iter().find_map(|(letter, factor)| Some((text.strip_suffix(*letter)?, *factor)));
    let (digits, factor) = with_unit.unwrap_or((&text, 1));
    digits.parse::<i64>().ok()?.checked_mul(factor)
}
