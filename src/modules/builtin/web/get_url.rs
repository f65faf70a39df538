//! `get_url`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use http::StatusCode;

use super::{CONNECTION, destination, only_if_newer, request, successful, to_disk};
use crate::fetch::{self, Request};
use crate::graph::Footprint;
use crate::modules::builtin::files::{self, ATTRIBUTES, Algorithm, Attempt, Attributes, BACKUP, Content};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template::python::path::basename;
use crate::value::{Map, map};

const PARAMS: &[Param] = &[
    Param::new("dest", Type::Path, "The file, or a folder to save it in.").required(),
    Param::new("checksum", Type::Str, "`sha256:DIGEST`, or `sha256:URL` of a list of digests."),
    Param::new("timeout", Type::Int, "How many seconds the server may stay silent.").default("10"),
    Param::new("tmp_dest", Type::Path, "The folder that holds the download until it is whole."),
    BACKUP,
];

pub static GET_URL: Module = Module {
    name: "ansible.builtin.get_url",
    aliases: &[],
    summary: "Downloads a file.",
    params: &[CONNECTION, PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::unknown(),
    run: |call| Box::pin(get_url(call)),
};

#[derive(Clone)]
struct Checksum {
    algorithm: Algorithm,
    digest: String,
}

impl Checksum {
    async fn wanted(call: &Call<'_>, request: &Request) -> Result<Option<Checksum>, Failure> {
        let Some(given) = call.args.str("checksum").filter(|given| !given.is_empty()) else { return Ok(None) };
        let (algorithm, digest) = given
            .split_once(':')
            .and_then(|(name, digest)| Some((Algorithm::named(name)?, digest)))
            .ok_or_else(|| Failure::new("The checksum parameter has to be in format <algorithm>:<checksum>"))?;
        let digest = if digest.contains("://") {
            let list = fetch::body(successful(super::request(call, digest)?.send().await?)?, true).await?;
            let name = basename(request.url.path());
            listed_digest(&String::from_utf8_lossy(&list), name)
                .ok_or_else(|| Failure::new(format!("Unable to find a checksum for file '{name}'")))?
        } else {
            digest.to_owned()
        };
        Ok(Some(Checksum { algorithm, digest: digest.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase() }))
    }

    fn verify(&self, path: &Path) -> Result<(), Failure> {
        let actual = self.algorithm.digest_file(path).attempt("read", path)?;
        let mismatch = || Failure::new(format!("The checksum did not match {}; it was {actual}.", self.digest));
        (actual == self.digest).then_some(()).ok_or_else(mismatch)
    }
}

/// From a lone digest, or from lines as `sha256sum` writes them.
fn listed_digest(list: &str, name: &str) -> Option<String> {
    let mut entries = list.lines().filter_map(|line| line.split_once(' '));
    let named = entries.find(|(_, file)| file.trim().trim_start_matches(['*', '.', '/']) == name);
    let lone = Some(list.trim()).filter(|text| !text.is_empty() && !text.contains(char::is_whitespace));
    named.map(|(digest, _)| digest).or(lone).map(str::to_owned)
}

async fn get_url(call: &Call<'_>) -> Result<Outcome, Failure> {
    let timer = Instant::now();
    let mut result = download(call).await?;
    result.update(&map! { "url" => call.args.text("url"), "elapsed" => timer.elapsed().as_secs() });
    Ok(result.into())
}

async fn download(call: &Call<'_>) -> Result<Map, Failure> {
    let mut request = request(call, call.args.text("url"))?;
    let checksum = Checksum::wanted(call, &request).await?;
    let (dest, force) = (call.path(call.args.text("dest")), call.args.flag("force"));
    if let Some(checksum) = checksum.clone().filter(|_| !force) {
        if files::blocking(call, move |_| Ok(checksum.verify(&dest).is_ok())).await? {
            return keep(call, map! { "msg" => "file already exists" }).await;
        }
    } else if !force {
        only_if_newer(&mut request, &dest)?;
    }
    if request.url.scheme() == "file" {
        let source = request.url.to_file_path().map_err(|()| Failure::new("the URL names no local file"))?;
        return place(call, source, destination(call, &request.url, None), checksum).await;
    }
    let response = request.send().await?;
    let mut result = map! { "status_code" => response.status().as_u16() };
    if response.status() == StatusCode::NOT_MODIFIED {
        result.insert("msg", fetch::complaint(response.status()));
        return keep(call, result).await;
    }
    let shown = destination(call, &request.url, Some(&response));
    result.update(&place(call, to_disk(call, successful(response)?).await?, shown, checksum).await?);
    Ok(result)
}

/// The file has the right content already, and perhaps not the right attributes.
async fn keep(call: &Call<'_>, mut result: Map) -> Result<Map, Failure> {
    files::blocking(call, move |job| {
        let dest = job.path("dest")?;
        result.update(
            &map! { "changed" => Attributes::of(&job.args)?.apply(job, &dest)?, "dest" => job.args.text("dest") },
        );
        Ok(files::summary(&dest, result))
    })
    .await
}

async fn place(
    call: &Call<'_>,
    source: impl AsRef<Path> + Send + 'static,
    shown: PathBuf,
    checksum: Option<Checksum>,
) -> Result<Map, Failure> {
    files::blocking(call, move |job| {
        let (source, dest) = (source.as_ref(), job.resolve(&shown));
        checksum.iter().try_for_each(|checksum| checksum.verify(source))?;
        let mut result = map! {
            "dest" => shown.as_path(),
            "msg" => format!("OK ({} bytes)", source.metadata().attempt("read", source)?.len()),
            "checksum_src" => Algorithm::SHA1.digest_file(source).ok(),
            "checksum_dest" => Algorithm::SHA1.digest_file(&dest).ok(),
            "md5sum" => Algorithm::MD5.digest_file(source).ok(),
        };
        result.update(&job.ensure(&dest, Content::File(source), &Attributes::of(&job.args)?)?);
        Ok(files::summary(&dest, result))
    })
    .await
}
