//! `git`, which drives the program of that name.

use std::path::PathBuf;
use std::process::Output;

use super::command::output_keys;
use super::files::Attempt;
use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::process;
use crate::value::map;

const PARAMS: &[Param] = &[
    Param::new("repo", Type::Str, "The repository's address.").required().aliases(&["name"]),
    Param::new("dest", Type::Path, "The folder of the checkout."),
    Param::new("version", Type::Str, "A branch, a tag or a commit.").default("HEAD"),
    Param::new("remote", Type::Str, "The name that the repository gets.").default("origin"),
    Param::new("refspec", Type::Str, "More to fetch, such as pull requests."),
    Param::new("force", Type::Bool, "Discard local changes."),
    Param::new("clone", Type::Bool, "Make the checkout if it is missing.").default("true"),
    Param::new("update", Type::Bool, "Bring an existing checkout up to date.").default("true"),
    Param::new("depth", Type::Int, "Fetch only this many commits."),
    Param::new("single_branch", Type::Bool, "Fetch only `version`."),
    Param::new("recursive", Type::Bool, "Check submodules out too.").default("true"),
    Param::new("key_file", Type::Path, "The private key for SSH."),
    Param::new("accept_hostkey", Type::Bool, "Accept any SSH host key."),
    Param::new("accept_newhostkey", Type::Bool, "Accept the key of an SSH host that is not known yet."),
    Param::new("ssh_opts", Type::Str, "More options for `ssh`."),
    Param::new("executable", Type::Path, "The `git` to run.").default("git"),
];

pub static GIT: Module = Module {
    name: "ansible.builtin.git",
    aliases: &[],
    summary: "Checks out a version of a Git repository. Needs `git` in the image.",
    params: &[PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::unknown(),
    run: |call| Box::pin(git(call)),
};

async fn git(call: &Call<'_>) -> Result<Outcome, Failure> {
    let git = Git::new(call)?;
    let exists = call.args.get("dest").is_some() && git.dest.join(".git").exists();
    let before = if exists { git.inside(&["rev-parse", "--verify", "HEAD"]).await.ok() } else { None };
    if before.is_some() && !call.args.flag("update") {
        return Ok(map! { "changed" => false, "before" => before.clone(), "after" => before }.into());
    }
    let is_modified = before.is_some() && !git.inside(&["status", "--porcelain", "-uno"]).await?.is_empty();
    if is_modified && !call.args.flag("force") {
        let dest = call.args.text("dest");
        return Err(Failure::new(format!("Local modifications exist in the destination: {dest} (force=no).")));
    }
    let version = git.resolve().await?;
    let after = if call.check_mode || (before.is_none() && !call.args.flag("clone")) {
        version.commit
    } else {
        git.prepare(exists).await?;
        git.check_out(&version).await?
    };
    let changed = is_modified || before.as_ref().is_none_or(|before| !before.starts_with(&after));
    Ok(map! { "changed" => changed, "before" => before, "after" => after }.into())
}

/// What `version` means in the repository.
#[derive(Debug, PartialEq)]
struct Version {
    commit: String,
    /// `refs/heads/main` or `refs/tags/v1`; `None` for a bare commit.
    reference: Option<String>,
}

impl Version {
    /// From the output of `git ls-remote --symref`.
    fn among(listing: &str, name: &str) -> Version {
        let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
        let commit_of =
            |wanted: &str| rows().find(|(id, found)| *found == wanted && !id.starts_with("ref: ")).map(|row| row.0);
        let default_branch =
            rows().find_map(|(target, found)| target.strip_prefix("ref: ").filter(|_| found == "HEAD"));
        let (branch, tag) = (format!("refs/heads/{name}"), format!("refs/tags/{name}"));
        // An annotated tag is listed twice: as itself, and with `^{}` as its commit.
        let candidates = [
            (commit_of("HEAD").filter(|_| name == "HEAD"), default_branch),
            (commit_of(&branch), Some(&*branch)),
            (commit_of(&format!("{tag}^{{}}")).or(commit_of(&tag)), Some(&*tag)),
        ];
        let found = candidates.into_iter().find_map(|(commit, reference)| Some((commit?, reference)));
        let (commit, reference) = found.unwrap_or((name, None));
        Version { commit: commit.to_owned(), reference: reference.map(str::to_owned) }
    }
}

struct Git<'a> {
    call: &'a Call<'a>,
    dest: PathBuf,
    repository: String,
}

impl<'a> Git<'a> {
    fn new(call: &'a Call<'a>) -> Result<Git<'a>, Failure> {
        call.args.at_most_one_of(&["accept_hostkey", "accept_newhostkey"])?;
        if call.args.text("dest").is_empty() && call.args.flag("clone") {
            return Err(Failure::new("the destination directory must be specified unless clone=no"));
        }
        if let Some(name) =
            ["repo", "version", "remote", "refspec"].iter().find(|name| call.args.text(name).starts_with('-'))
        {
            return Err(Failure::new(format!("`{name}` may not start with `-`: git would take it for an option")));
        }
        let given = call.args.text("repo");
        let repository = Some(call.path(given)).filter(|local| local.exists()).unwrap_or(given.into());
        Ok(Git { call, dest: call.path(call.args.text("dest")), repository: repository.to_string_lossy().into_owned() })
    }

    async fn resolve(&self) -> Result<Version, Failure> {
        let name = self.call.args.text("version");
        let listing = self
            .run(&["ls-remote", "--symref", &self.repository, name, &format!("{name}^{{}}"), "refs/heads/*"])
            .await?;
        Ok(Version::among(&listing, name))
    }

    async fn prepare(&self, exists: bool) -> Result<(), Failure> {
        if !exists {
            if self.dest.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
                return Err(Failure::new(format!("{} exists and is not an empty directory", self.dest.display())));
            }
            self.run(&["init", "--quiet", &self.dest.to_string_lossy()]).await?;
        }
        let remote = self.call.args.text("remote");
        if self.inside(&["remote", "set-url", remote, &self.repository]).await.is_err() {
            self.inside(&["remote", "add", remote, &self.repository]).await?;
        }
        Ok(())
    }

    /// Returns the commit that is checked out.
    async fn check_out(&self, version: &Version) -> Result<String, Failure> {
        let (args, remote) = (&self.call.args, self.call.args.text("remote"));
        let branch = version.reference.as_deref().and_then(|reference| reference.strip_prefix("refs/heads/"));
        let depth = args.int("depth").map(|depth| format!("--depth={depth}"));
        // A bare commit is found only by fetching everything.
        let wanted = match version.reference.as_deref().filter(|_| depth.is_some() || args.flag("single_branch")) {
            Some(only) => vec![format!(
                "+{only}:{}",
                branch.map_or(only.to_owned(), |name| format!("refs/remotes/{remote}/{name}"))
            )],
            None => vec![format!("+refs/heads/*:refs/remotes/{remote}/*"), "+refs/tags/*:refs/tags/*".to_owned()],
        };
        let mut fetch = vec!["fetch", "--quiet", remote];
        fetch.extend(depth.as_deref().filter(|_| version.reference.is_some()));
        fetch.extend(wanted.iter().map(String::as_str).chain(args.str("refspec")));
        self.inside(&fetch).await?;
        let tracked = branch.map(|name| format!("{remote}/{name}"));
        let target = branch
            .zip(tracked.as_deref())
            .map_or(vec!["--detach", &version.commit], |(own, theirs)| vec!["-B", own, theirs]);
        self.inside(&[&["checkout", "--quiet", "--force"], &*target, &["--"]].concat()).await?;
        if args.flag("recursive") && self.dest.join(".gitmodules").exists() {
            self.inside(&["submodule", "update", "--init", "--recursive"]).await?;
        }
        self.inside(&["rev-parse", "HEAD"]).await
    }

    async fn inside(&self, arguments: &[&str]) -> Result<String, Failure> {
        self.run(&[&["-C", &self.dest.to_string_lossy()], arguments].concat()).await
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, Failure> {
        let program = self.call.args.text("executable");
        let mut command = self.call.command(program)?;
        command.args(arguments).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.envs(self.ssh_command()?.map(|line| ("GIT_SSH_COMMAND", line)));
        let output: Output = process::run(command, None).await.attempt("run", program.as_ref())?;
        let keys = output_keys(&output, true);
        if !output.status.success() {
            return Err(Failure::new(format!("git failed: {}", keys["stderr"])).with_result(keys));
        }
        Ok(keys["stdout"].to_string())
    }

    fn ssh_command(&self) -> Result<Option<String>, Failure> {
        let args = &self.call.args;
        let mut words = process::split_words(args.text("ssh_opts")).map_err(Failure::new)?;
        if let Some(key) = args.str("key_file") {
            words.extend(["-oIdentitiesOnly=yes".to_owned(), format!("-i{}", self.call.path(key).display())]);
        }
        words.extend(args.flag("accept_hostkey").then(|| "-oStrictHostKeyChecking=no".to_owned()));
        words.extend(args.flag("accept_newhostkey").then(|| "-oStrictHostKeyChecking=accept-new".to_owned()));
        let quoted =
            shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Failure::new(error.to_string()))?;
        let ssh = self.call.env("GIT_SSH_COMMAND").unwrap_or_else(|| "ssh".to_owned());
        Ok((!words.is_empty()).then(|| format!("{ssh} -oBatchMode=yes {quoted}")))
    }
}
