//! `k8s_cp`: copies files to or from a container. It succeeds only once the command at the far end has.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::{Captured, Container};
use crate::cluster::Exit;
use crate::modules::kubernetes::connection;
use crate::modules::kubernetes::failure::{existing, unreadable};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_cp",
    aliases: &["community.kubernetes.k8s_cp"],
    summary: "Copies files and folders to or from a container.",
    params: &[super::PARAMS, PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    Param::new("remote_path", Type::Path, "The file or folder in the container.").required(),
    Param::new("local_path", Type::Path, "The file or folder here."),
    Param::new("content", Type::Str, "The text to write, in place of `local_path`."),
    Param::new("state", Type::Str, "The direction.").choices(&["to_pod", "from_pod"]).default("to_pod"),
    Param::new("no_preserve", Type::Bool, "Gives files the container's user and default permissions.").default("false"),
];

/// For an image that has a shell but no `find`.
const LIST_WITHOUT_FIND: &str = r#"walk() { for f in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -L "$f" ]; then :; elif [ -d "$f" ]; then walk "$f"; elif [ -f "$f" ]; then printf '%s\0' "$f"; fi
done; }; walk "$1""#;

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["local_path", "content"])?;
    args.at_least_one_of(&["local_path", "content"])?;
    let session = connection::session(call).await?;
    let pod = super::pod(call, &session).await?;
    let name = choose_container(&existing(&session, &pod).await.map_err(unreadable)?, args.str("container"))?;
    let container = Container { session: &session, pod, name };
    // A leading dash would make it an option of the commands that get it.
    let remote =
        Path::new(if args.text("remote_path").starts_with('-') { "." } else { "" }).join(args.text("remote_path"));
    let (changed, story) = match (args.text("state"), args.str("local_path")) {
        ("to_pod", _) => (true, to_pod(call, &container, remote).await?),
        (_, Some(local)) => from_pod(call, &container, &remote, &call.path(local)).await?,
        (_, None) => return Err(Failure::new("state is from_pod but all of the following are missing: local_path")),
    };
    Ok(map! { "changed" => changed, "result" => story }.into())
}

fn choose_container(pod: &Value, wanted: Option<&str>) -> Result<String, Failure> {
    let status = &pod["status"];
    let all: Vec<&Value> = status["initContainerStatuses"].items().chain(status["containerStatuses"].items()).collect();
    let chosen = match (wanted, all.as_slice()) {
        (Some(name), _) => all.iter().find(|one| one["name"] == name).ok_or(format!("Pod has no container {name}")),
        (None, [only]) => Ok(only),
        (None, []) => Err("Pod has no container that has started".into()),
        (None, _) => Err("Pod contains more than 1 container, option 'container' should be set".into()),
    };
    let chosen = chosen.map_err(Failure::new)?;
    if !chosen["started"].is_truthy() && chosen["state"].get("running").is_none() {
        return Err(Failure::new(format!("Pod container {} is not started", chosen["name"])));
    }
    Ok(chosen["name"].to_string())
}

impl Container<'_> {
    async fn test(&self, flag: &str, path: &Path) -> Result<Exit, Failure> {
        let ran = self.run(&["test", flag, &path.to_string_lossy()], None, &mut io::sink()).await;
        Ok(ran.map_err(|error| self.failure(&error))?.0)
    }

    /// Fails unless the command succeeds in silence.
    async fn transfer(
        &self,
        command: &[&str],
        stdin: Option<File>,
        stdout: &mut (dyn io::Write + Send),
    ) -> Result<(), Failure> {
        let (exit, stderr) = self.run(command, stdin, stdout).await.map_err(|error| self.failure(&error))?;
        if exit.code == 0 && stderr.is_empty() {
            return Ok(());
        }
        Err(Failure::new(format!(
            "Failed to copy: `{}` ended with {}: {}",
            command.join(" "),
            exit.code,
            stderr.trim()
        )))
    }

    async fn files_under(&self, folder: &str) -> Result<Vec<PathBuf>, Failure> {
        let mut listing = Captured::default();
        if self.transfer(&["find", folder, "-type", "f", "-print0"], None, &mut listing).await.is_err() {
            listing = Captured::default();
            self.transfer(&["sh", "-c", LIST_WITHOUT_FIND, "sh", folder], None, &mut listing).await?;
        }
        Ok(listing.text().split_terminator('\0').map(PathBuf::from).collect())
    }
}

async fn to_pod(call: &Call<'_>, container: &Container<'_>, mut remote: PathBuf) -> Result<String, Failure> {
    let local = call.args.str("local_path").map(|path| call.find_file("files", path)).transpose()?;
    let probe = container.test("-d", &remote).await?;
    if probe.code == 0 {
        let name = local.as_ref().ok_or_else(|| {
            Failure::new("When content is specified, remote path should not be an existing directory")
        })?;
        remote.extend(name.file_name());
    }
    let what = local.as_ref().map_or("Content".into(), |path| path.to_string_lossy().into_owned());
    let story = format!("{what} successfully copied into remote Pod into {}", call.args.text("remote_path"));
    if call.check_mode {
        return Ok(story);
    }
    let mut command = vec!["tar", "-xmf", "-"];
    command.extend(remote.is_absolute().then_some(["-C", "/"]).into_iter().flatten());
    command.extend(
        call.args.flag("no_preserve").then_some(["--no-same-permissions", "--no-same-owner"]).into_iter().flatten(),
    );

    let content = call.args.text("content").to_owned();
    let packing = tokio::task::spawn_blocking(move || pack(local.as_deref(), &content, &remote)).await;
    let (archive, size) = packing
        .map_err(io::Error::from)
        .flatten()
        .map_err(|error| Failure::new(format!("cannot pack {what}: {error}")))?;
    let size = size.to_string();
    if !probe.can_end_input {
        command.splice(..0, ["sh", "-c", r#"head -c "$0" | "$@""#, &size]);
    }
    container.transfer(&command, Some(archive), &mut io::sink()).await?;
    Ok(story)
}

/// A tar file of `local`, else of `content`, under the name `remote`; and its size.
fn pack(local: Option<&Path>, content: &str, remote: &Path) -> io::Result<(File, u64)> {
    let name = remote.strip_prefix("/").unwrap_or(remote);
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    archive.sparse(false);
    archive.follow_symlinks(local.is_some_and(Path::is_file));
    match local {
        Some(folder) if folder.is_dir() => archive.append_dir_all(name, folder)?,
        Some(file) => archive.append_path_with_name(file, name)?,
        None => {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            header.set_uid(nix::unistd::getuid().as_raw().into());
            header.set_gid(nix::unistd::getgid().as_raw().into());
            archive.append_data(&mut header, name, content.as_bytes())?;
        }
    }
    let mut file = archive.into_inner()?;
    let size = file.stream_position()?;
    file.rewind()?;
    Ok((file, size))
}

async fn from_pod(
    call: &Call<'_>,
    container: &Container<'_>,
    remote: &Path,
    local: &Path,
) -> Result<(bool, String), Failure> {
    let remote_text = remote.to_string_lossy();
    if container.test("-e", remote).await?.code != 0 {
        return Err(Failure::new(format!("{remote_text} does not exist in remote pod filesystem")));
    }
    let is_folder = container.test("-d", remote).await?.code == 0;
    let files = if is_folder { container.files_under(&remote_text).await? } else { vec![remote.to_owned()] };
    if files.is_empty() {
        return Ok((false, format!("No file found from directory '{remote_text}' into remote Pod.")));
    }
    let base = if local.is_dir() { remote.parent().unwrap_or(remote) } else { remote };
    for file in files.iter().filter(|_| !call.check_mode) {
        // The container chooses these names, and must not choose where we write.
        let inside = file
            .strip_prefix(base)
            .ok()
            .filter(|path| path.components().all(|part| matches!(part, Component::Normal(_))));
        let inside = inside.ok_or_else(|| Failure::new(format!("{} is not inside {remote_text}", file.display())))?;
        download(container, file, &local.components().chain(inside.components()).collect::<PathBuf>()).await?;
    }
    Ok((true, format!("{remote_text} successfully copied locally into {}", local.display())))
}

/// `destination` appears whole or not at all.
async fn download(container: &Container<'_>, file: &Path, destination: &Path) -> Result<(), Failure> {
    let cannot = |error: io::Error| Failure::new(format!("cannot write {}: {error}", destination.display()));
    let folder = destination.parent().unwrap_or(destination);
    std::fs::create_dir_all(folder).map_err(cannot)?;
    let partial = tempfile::Builder::new().permissions(std::fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    let mut partial = partial.map_err(cannot)?;
    container.transfer(&["cat", &file.to_string_lossy()], None, &mut partial).await?;
    partial.persist(destination).map(drop).map_err(|error| cannot(error.error))
}
