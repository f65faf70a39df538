//! The modules that put a whole file in place: `copy` and `template`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files::{self, ATTRIBUTES, Algorithm, Attempt, Attributes, BACKUP, Content, Job, VALIDATE};
use crate::graph::Footprint;
use crate::modules::{Args, Call, Failure, FreeForm, Known, Module, Outcome, Param, Type};
use crate::settings::Settings;
use crate::template::FileOptions;
use crate::value::{JsonOptions, Map, Value, map};
use crate::{disk, yaml};

const DESTINATION: &[Param] = &[
    Param::new("dest", Type::Path, "Where to write. A folder gets a file named as the source.").required(),
    Param::new("force", Type::Bool, "Replace a file that differs.").default("true").aliases(&["thirsty"]),
    Param::new("follow", Type::Bool, "Write through a link at `dest`, in place of replacing it."),
    Param::new("directory_mode", Type::Raw, "The permissions of folders that are made."),
    BACKUP,
    VALIDATE,
];

const SOURCE: &[Param] = &[
    Param::new("src", Type::Path, "A file or folder under `files`. With a final `/`, only the folder's contents."),
    Param::new("content", Type::Raw, "The text to write, in place of `src`. A list or mapping is written as JSON."),
    Param::new("remote_src", Type::Bool, "Take `src` as it stands, without searching the project."),
    Param::new("local_follow", Type::Bool, "Copy what links in a folder lead to. On unless `remote_src` is."),
    Param::new("decrypt", Type::Bool, "Decrypt a vault.").default("true"),
    Param::new("checksum", Type::Str, "The SHA-1 that the source must have."),
];

const RENDERING: &[Param] = &[
    Param::new("src", Type::Path, "The template, under `templates`.").required(),
    Param::new("variable_start_string", Type::Str, "In place of `{{`."),
    Param::new("variable_end_string", Type::Str, "In place of `}}`."),
    Param::new("block_start_string", Type::Str, "In place of `{%`."),
    Param::new("block_end_string", Type::Str, "In place of `%}`."),
    Param::new("comment_start_string", Type::Str, "In place of `{#`."),
    Param::new("comment_end_string", Type::Str, "In place of `#}`."),
    Param::new("trim_blocks", Type::Bool, "Drop the line break after a block tag.").default("true"),
    Param::new("lstrip_blocks", Type::Bool, "Drop the blanks before a block tag."),
    Param::new("newline_sequence", Type::Str, "What ends a line: `\\n`, `\\r` or `\\r\\n`."),
    Param::new("output_encoding", Type::Str, "The file's encoding.").choices(&["utf-8", "UTF-8", "utf8"]),
];

pub static COPY: Module = Module {
    name: "ansible.builtin.copy",
    aliases: &[],
    summary: "Writes text to a file, or copies a file or a folder.",
    params: &[SOURCE, DESTINATION, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: writes_and_validates,
    run: |call| Box::pin(copy(call)),
};

pub static TEMPLATE: Module = Module {
    name: "ansible.builtin.template",
    summary: "Renders a template to a file.",
    params: &[RENDERING, DESTINATION, ATTRIBUTES],
    run: |call| Box::pin(template(call)),
    ..COPY
};

/// `validate` runs a command, which may do anything.
pub fn writes_and_validates(known: &Known<'_>) -> Footprint {
    Footprint { unknown: known.given("validate").is_some(), ..Footprint::writing_files() }
}

/// `copy: false` is how `unarchive` used to say it.
fn is_remote(args: &Args) -> bool {
    args.flag("remote_src") || args.get("copy").is_some_and(|copy| !copy.is_truthy())
}

/// The file that `src` names: one of the project's, unless `remote_src` is set.
pub fn locate_source(call: &Call<'_>) -> Result<PathBuf, Failure> {
    let name = call.args.text("src");
    if !is_remote(&call.args) && !name.is_empty() {
        return call.find_file("files", name);
    }
    let source = Some(call.path(name)).filter(|path| !name.is_empty() && path.exists());
    source.ok_or_else(|| Failure::new(format!("Source '{name}' not found")))
}

/// A source's bytes, decrypted unless `decrypt` says not to.
pub fn read_source(source: &Path, args: &Args, settings: &Settings) -> Result<Vec<u8>, Failure> {
    if args.flag("decrypt") {
        yaml::read_bytes(source, settings).map_err(|error| Failure::new(error.message))
    } else {
        disk::read(source).attempt("read", source)
    }
}

/// The plain bytes of a source that is a vault to be decrypted; `None` for one that can be streamed as it is.
pub fn decrypted(job: &Job, source: &Path) -> Result<Option<Vec<u8>>, Failure> {
    let mut head = Vec::new();
    File::open(source).and_then(|file| file.take(32).read_to_end(&mut head)).attempt("read", source)?;
    let wanted = job.args.flag("decrypt") && !is_remote(&job.args) && yaml::vault::is_encrypted(&head);
    wanted.then(|| read_source(source, &job.args, &job.settings)).transpose()
}

async fn copy(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["src", "content"])?;
    call.args.at_least_one_of(&["src", "content"])?;
    if let Some(content) = call.args.get("content") {
        let bytes = match content {
            Value::Bytes(bytes) => bytes.to_vec(),
            Value::Map(_) | Value::List(_) => {
                content.to_json(&JsonOptions::default()).map_err(|error| Failure::new(error.message))?.into_bytes()
            }
            other => other.to_string().into_bytes(),
        };
        return files::run(call, move |job| put_one(job, None, Content::Bytes(&bytes))).await;
    }
    let source = locate_source(call)?;
    files::run(call, move |job| {
        if source.is_dir() {
            return put_tree(job, &source);
        }
        let plain = decrypted(job, &source)?;
        let mut result = put_one(job, Some(&source), plain.as_deref().map_or(Content::File(&source), Content::Bytes))?;
        if plain.is_some() {
            result.remove("diff");
        }
        Ok(result)
    })
    .await
}

async fn template(call: &Call<'_>) -> Result<Outcome, Failure> {
    let source = call.find_file("templates", call.args.text("src"))?;
    let text = |name| call.args.str(name).map(str::to_owned);
    let options = FileOptions {
        variable_start_string: text("variable_start_string"),
        variable_end_string: text("variable_end_string"),
        block_start_string: text("block_start_string"),
        block_end_string: text("block_end_string"),
        comment_start_string: text("comment_start_string"),
        comment_end_string: text("comment_end_string"),
        trim_blocks: Some(call.args.flag("trim_blocks")),
        lstrip_blocks: Some(call.args.flag("lstrip_blocks")),
        newline_sequence: call.args.str("newline_sequence").map(newline_sequence).transpose()?,
        variables: map! { "template_destpath" => call.args.text("dest") },
    };
    let rendered = call.scope.templating(|engine, host| engine.render_file(&source, &options, host)).await?;
    files::run(call, move |job| put_one(job, Some(&source), Content::Bytes(rendered.as_bytes()))).await
}

/// Without double quotes, YAML leaves the backslashes in.
fn newline_sequence(given: &str) -> Result<String, Failure> {
    let sequence = given.replace("\\r", "\r").replace("\\n", "\n");
    let valid = matches!(sequence.as_str(), "\n" | "\r" | "\r\n");
    valid.then_some(sequence).ok_or_else(|| Failure::new(r"newline_sequence needs to be one of: \n, \r or \r\n"))
}

/// The mode `preserve` is that of the source.
fn file_attributes(job: &Job, source: Option<&Path>) -> Result<Attributes, Failure> {
    match source.filter(|_| job.args.str("mode") == Some("preserve")) {
        Some(source) => Attributes::with_mode(&job.args, Some(&files::mode_of(source)?.into())),
        None => Attributes::of(&job.args),
    }
}

fn folder_attributes(job: &Job) -> Result<Attributes, Failure> {
    Attributes::with_mode(&job.args, job.args.get("directory_mode"))
}

fn put_one(job: &Job, source: Option<&Path>, content: Content<'_>) -> Result<Map, Failure> {
    let mut shown = PathBuf::from(job.args.text("dest"));
    let dest = job.path("dest")?;
    if job.args.text("dest").ends_with('/') || dest.is_dir() {
        let name = source.and_then(Path::file_name);
        shown.push(name.ok_or_else(|| Failure::new("can not use content with a dir as dest"))?);
        folder_attributes(job)?.make_folders(job, &dest)?;
    }
    if job.args.flag("follow") && job.resolve(&shown).is_symlink() {
        shown = files::followed(job.resolve(&shown));
    }
    let dest = job.resolve(&shown);
    let digest = |algorithm| content.digest(algorithm).attempt("read", source.unwrap_or(&dest));
    let checksum = digest(Algorithm::SHA1)?;
    if job.args.str("checksum").is_some_and(|expected| expected != checksum) {
        return Err(Failure::new(format!("the source's checksum is {checksum}, not the one expected")));
    }
    let mut result = put(job, content, &dest, &file_attributes(job, source)?)?;
    result.update(&map! { "dest" => shown.as_path(), "checksum" => checksum });
    if result["changed"].is_truthy() {
        result.update(&map! { "src" => source, "md5sum" => digest(Algorithm::MD5)? });
    } else {
        result.insert("path", shown.as_path());
    }
    Ok(files::summary(&dest, result))
}

fn put(job: &Job, content: Content<'_>, dest: &Path, attributes: &Attributes) -> Result<Map, Failure> {
    if !job.args.flag("force") && dest.exists() {
        Ok(map! { "changed" => false })
    } else {
        job.ensure(dest, content, attributes)
    }
}

/// One file of a folder. Those of a remote folder keep their modes unless told otherwise.
fn put_member(job: &Job, from: &Path, to: PathBuf) -> Result<bool, Failure> {
    let own_mode = is_remote(&job.args).then(|| files::mode_of(from)).transpose()?;
    let to = if job.args.flag("follow") { files::followed(to) } else { to };
    let plain = decrypted(job, from)?;
    let content = plain.as_deref().map_or(Content::File(from), Content::Bytes);
    Ok(put(job, content, &to, &file_attributes(job, Some(from))?.or_mode(own_mode))?["changed"].is_truthy())
}

fn put_tree(job: &Job, source: &Path) -> Result<Map, Failure> {
    let mut root = job.path("dest")?;
    if !job.args.text("src").ends_with('/') {
        root.extend(source.file_name());
    }
    let folders = folder_attributes(job)?;
    let follow = job.args.get("local_follow").map_or(!is_remote(&job.args), Value::is_truthy);
    // Listed first, in case the copy lies inside the source.
    let walk = WalkDir::new(source).follow_links(follow).sort_by_file_name();
    let entries: Vec<_> = walk.into_iter().collect::<Result<_, _>>().attempt("list", source)?;
    let mut changed = false;
    for entry in entries {
        let (from, to) = (entry.path(), root.join(entry.path().strip_prefix(source).attempt("list", source)?));
        changed |= if from.is_dir() && (entry.depth() == 0 || entry.file_type().is_dir()) {
            folders.make_folders(job, &to)?
        } else if entry.file_type().is_symlink() {
            super::file::ensure_link(job, &fs::read_link(from).attempt("read", from)?, &to)?
        } else if entry.file_type().is_file() {
            put_member(job, from, to)?
        } else {
            return Err(Failure::new(format!("cannot copy {}: it is no file, folder or link", from.display())));
        };
    }
    let dest = Path::new(job.args.text("dest")).join("");
    Ok(map! { "changed" => changed, "dest" => dest.as_path(), "src" => source })
}
