//! The modules that speak HTTP: `uri` and `get_url`.

mod body;
mod get_url;
mod uri;

use std::path::{Path, PathBuf};

pub use get_url::GET_URL;
use reqwest::Response;
use tempfile::{NamedTempFile, TempPath};
pub use uri::URI;

use super::files::Attempt;
use crate::disk;
use crate::fetch::{self, Request};
use crate::modules::{Call, Failure, Param, Type};
use crate::value::map;

const CONNECTION: &[Param] = &[
    Param::new("url", Type::Str, "The address.").required(),
    Param::new("headers", Type::Dict, "More request headers."),
    Param::new("url_username", Type::Str, "The user, for basic authentication.").aliases(&["user", "username"]),
    Param::new("url_password", Type::Str, "The user's password.").aliases(&["password"]).secret(),
    Param::new("force_basic_auth", Type::Bool, "Log in at once, without waiting for a 401."),
    Param::new("validate_certs", Type::Bool, "Check the server's certificate.").default("true"),
    Param::new("ca_path", Type::Path, "The authorities to trust, in place of the system's."),
    Param::new("client_cert", Type::Path, "A client certificate, and perhaps its key, as PEM."),
    Param::new("client_key", Type::Path, "The client certificate's key."),
    Param::new("use_proxy", Type::Bool, "Heed `http_proxy`, `https_proxy` and `no_proxy`.").default("true"),
    Param::new("force", Type::Bool, "Do not accept a cached answer.").aliases(&["thirsty"]),
    Param::new("http_agent", Type::Str, "The `User-Agent`.").default("ansible-httpget"),
    Param::new("unredirected_headers", Type::List(&Type::Str), "Headers that a redirect drops."),
    Param::new("decompress", Type::Bool, "Unpack a body that was gzipped for transport.").default("true"),
];

impl From<fetch::Error> for Failure {
    fn from(error: fetch::Error) -> Failure {
        Failure::new(error.to_string())
    }
}

fn request(call: &Call<'_>, url: &str) -> Result<Request, Failure> {
    Ok(Request::new(url, call.args.all(), call.scope.work_dir(), |name| call.env(name))?)
}

/// Keeps the body in a temporary file.
async fn to_disk(call: &Call<'_>, response: Response) -> Result<TempPath, Failure> {
    let folder = call.args.str("tmp_dest").map_or_else(std::env::temp_dir, |folder| call.path(folder));
    let (file, path) = NamedTempFile::new_in(&folder).attempt("write in", &folder)?.into_parts();
    let is_gzipped = response.headers().get("content-encoding").is_some_and(|encoding| encoding == "gzip");
    if is_gzipped && call.args.flag("decompress") {
        tokio::fs::write(&path, fetch::body(response, true).await?).await.attempt("write", &path)?;
    } else {
        fetch::save(response, &mut tokio::fs::File::from_std(file), disk::MAX_ON_DISK).await?;
    }
    Ok(path)
}

/// Fails unless the status is one of success.
fn successful(response: Response) -> Result<Response, Failure> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, complaint) = (response.status().as_u16(), fetch::complaint(response.status()));
    let failure = Failure::new(format!("Request failed: {complaint}"));
    Err(failure.with_result(map! { "status_code" => status, "response" => complaint }))
}

/// What is at `url`, in a temporary file.
pub async fn download(call: &Call<'_>, url: &str) -> Result<TempPath, Failure> {
    to_disk(call, successful(request(call, url)?.send().await?)?).await
}

/// `dest`; or if that is a folder, the file in it that the response names. No name can lead out of the folder.
fn destination(call: &Call<'_>, url: &url::Url, response: Option<&Response>) -> PathBuf {
    let dest = Path::new(call.args.text("dest"));
    if !call.path(dest).is_dir() {
        return dest.to_owned();
    }
    let disposition = response.and_then(|response| response.headers().get("content-disposition")?.to_str().ok());
    let offered = disposition.and_then(|text| text.split(';').find_map(|part| part.trim().strip_prefix("filename=")));
    let name = offered.map_or(url.path(), |name| name.trim_matches('"'));
    dest.join(Path::new(name).file_name().filter(|_| !name.ends_with('/')).unwrap_or("index.html".as_ref()))
}

/// Asks for the body only if it is newer than `path`.
fn only_if_newer(request: &mut Request, path: &Path) -> Result<(), Failure> {
    let modified = path.metadata().ok().filter(|file| file.is_file()).and_then(|file| file.modified().ok());
    if let Some(time) = modified.and_then(|time| jiff::Timestamp::try_from(time).ok()) {
        request.set_header("if-modified-since", &time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string())?;
    }
    Ok(())
}
