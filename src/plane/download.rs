//! The Kubernetes project's own release downloads, each checked against its published SHA-512.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha512};

use super::programs;
use super::servers::Server;

const VERSION: &str = "v1.34.1";
/// Stands in for the scheme and host of every download.
const MIRROR_VARIABLE: &str = "UNDERSTUDY_DOWNLOAD_MIRROR";
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Fills `bin` with etcd, kube-apiserver and kubectl from the envtest bundle and, on Linux, kube-controller-manager.
pub async fn releases(bin: &Path) -> Result<()> {
    let (system, architecture) = platform()?;
    let client = reqwest::Client::builder().connect_timeout(STALL_TIMEOUT).read_timeout(STALL_TIMEOUT).build()?;
    fs::create_dir_all(bin)?;

    let release = format!("kubernetes-sigs/controller-tools/releases/download/envtest-{VERSION}");
    let bundle = url("https://github.com", &format!("{release}/envtest-{VERSION}-{system}-{architecture}.tar.gz"));
    let bundle = fetch_checked(&client, &bundle).await?;
    tokio::task::block_in_place(|| unpack(bundle, bin)).context("cannot unpack the envtest bundle")?;

    if system == "linux" {
        let name = Server::Controllers.program();
        let program = url("https://dl.k8s.io", &format!("release/{VERSION}/bin/linux/{architecture}/{name}"));
        write_program(fetch_checked(&client, &program).await?, &bin.join(name))?;
    }
    Ok(())
}

/// In Go's spelling.
fn platform() -> Result<(&'static str, &'static str)> {
    Ok(match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => ("linux", "amd64"),
        ("linux", "aarch64") => ("linux", "arm64"),
        ("macos", "x86_64") => ("darwin", "amd64"),
        ("macos", "aarch64") => ("darwin", "arm64"),
        (system, architecture) => bail!("there is no download for {system} on {architecture}"),
    })
}

fn url(origin: &str, path: &str) -> String {
    let mirror = std::env::var(MIRROR_VARIABLE).ok();
    format!("{}/{path}", mirror.as_deref().unwrap_or(origin).trim_end_matches('/'))
}

/// Returns a nameless file, ready to read.
async fn fetch_checked(client: &reqwest::Client, url: &str) -> Result<File> {
    let published = client.get(format!("{url}.sha512")).send().await?.error_for_status()?.text().await?;
    let mut reply = client.get(url).send().await?.error_for_status()?;
    let progress = progress_bar(url, reply.content_length())?;
    let (mut file, mut digest) = (tempfile::tempfile()?, Sha512::new());
    while let Some(chunk) = reply.chunk().await? {
        file.write_all(&chunk)?;
        digest.update(&chunk);
        progress.inc(chunk.len() as u64);
    }
    progress.finish();
    let found = hex::encode(digest.finalize());
    ensure!(published.split_whitespace().next() == Some(&found), "{url} does not match its published checksum");
    file.rewind()?;
    Ok(file)
}

fn progress_bar(url: &str, length: Option<u64>) -> Result<ProgressBar> {
    anstream::eprintln!("Downloading {url}");
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}, {eta} left")?;
    Ok(length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style))
}

/// Takes only the programs that we know, so no path in the archive decides where a file goes.
fn unpack(bundle: File, bin: &Path) -> Result<()> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(bundle)).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(name) = programs::ALL.iter().find(|name| path.ends_with(name)) {
            write_program(entry, &bin.join(name))?;
        }
    }
    Ok(())
}

fn write_program(mut content: impl Read, path: &Path) -> Result<()> {
    std::io::copy(&mut content, &mut File::options().write(true).create_new(true).mode(0o755).open(path)?)?;
    Ok(())
}
