//! HTTP requests to servers other than the cluster's, with the proxy, redirect and login rules of Ansible's client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Client, Identity, NoProxy, Proxy, Response};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::Url;

use crate::disk;
use crate::value::{Map, Value};

const MAX_REDIRECTS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request could not be put together.
    #[error("{0}")]
    Invalid(String),
    #[error("Request failed: {0}")]
    Failed(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Error {
        if error.is_timeout() {
            return Error::Failed("timed out".to_owned());
        }
        // The address may hold a token.
        Error::Failed(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::Failed(format!("cannot keep the response: {error}"))
    }
}

pub struct Request {
    pub url: Url,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// An `Authorization` that is held back until the server asks for one.
    login: Option<HeaderValue>,
    options: Map,
    work_dir: PathBuf,
    /// `http_proxy`, `https_proxy` and `no_proxy`.
    proxy_variables: [Option<String>; 3],
}

impl Request {
    /// A GET. `options` has the names of the `uri` module's arguments, and `variable` reads the environment.
    pub fn new(
        url: &str,
        options: &Map,
        work_dir: &Path,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Request, Error> {
        let url = Url::parse(url.trim()).map_err(|error| Error::Invalid(format!("invalid URL: {error}")))?;
        let proxy_variables = ["http_proxy", "https_proxy", "no_proxy"]
            .map(|name| variable(name).or_else(|| variable(&name.to_uppercase())).filter(|value| !value.is_empty()));
        let mut request = Request {
            url,
            method: Method::GET,
            headers: HeaderMap::new(),
            body: None,
            login: None,
            options: options.clone(),
            work_dir: work_dir.to_owned(),
            proxy_variables,
        };
        request.set_header("user-agent", options["http_agent"].as_str().unwrap_or("ansible-httpget"))?;
        if request.flag("force", false) {
            request.set_header("cache-control", "no-cache")?;
        }
        request.set_login()?;
        for (name, value) in options["headers"].as_map().into_iter().flat_map(Map::iter) {
            request.set_header(&name.to_string(), &value.to_string())?;
        }
        Ok(request)
    }

    /// Refuses a line break, with which a value could add a header of its own.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| Error::Invalid(format!("the header `{name}` is not valid")))?;
        self.headers.insert(name, value);
        Ok(())
    }

    fn set_login(&mut self) -> Result<(), Error> {
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = match self.options["url_username"].as_str() {
            Some(user) => (user.to_owned(), self.options["url_password"].as_str().unwrap_or_default().to_owned()),
            None => (decoded(self.url.username()), decoded(self.url.password().unwrap_or_default())),
        };
        if !user.is_empty() {
            let _ = (self.url.set_username(""), self.url.set_password(None));
            self.set_header(
                "authorization",
                &format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
            )?;
            if !self.flag("force_basic_auth", false) {
                self.login = self.headers.remove(header::AUTHORIZATION);
            }
        }
        Ok(())
    }

    fn flag(&self, name: &str, default: bool) -> bool {
        self.options[name].to_flag().unwrap_or(default)
    }

    /// The last response, whatever its status. Afterwards `self.url` is where that came from.
    pub async fn send(&mut self) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let mut request =
                self.client()?.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
            if let Some(body) = &self.body {
                request = request.body(body.clone());
            }
            let response = request.send().await?;
            if response.status() == StatusCode::UNAUTHORIZED
                && let Some(login) = self.login.take()
            {
                self.headers.insert(header::AUTHORIZATION, login);
            } else if let Some(next) = self.redirect(&response) {
                self.move_to(next, response.status());
            } else {
                return Ok(response);
            }
        }
        Err(Error::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// The whole body, if the answer is one of success.
    pub async fn download(mut self) -> Result<Vec<u8>, Error> {
        let response = self.send().await?;
        if !response.status().is_success() {
            return Err(Error::Failed(complaint(response.status())));
        }
        body(response, true).await
    }

    /// Where `response` leads, if `follow_redirects` allows going there.
    fn redirect(&self, response: &Response) -> Option<Url> {
        let (policy, status) = (&self.options["follow_redirects"], response.status().as_u16());
        let is_safe = matches!(self.method, Method::GET | Method::HEAD);
        let allowed = match policy.as_str().unwrap_or("urllib2") {
            _ if policy.to_flag().is_some() => policy.to_flag() == Some(true),
            "all" => true,
            "none" => false,
            "safe" => is_safe,
            _ => is_safe || (self.method == Method::POST && status <= 303),
        };
        let location =
            response.headers().get(header::LOCATION).filter(|_| allowed && matches!(status, 301..=303 | 307 | 308));
        self.url.join(&String::from_utf8_lossy(location?.as_bytes())).ok()
    }

    fn move_to(&mut self, next: Url, status: StatusCode) {
        let mut dropped: Vec<_> = self.options["unredirected_headers"].items().map(Value::to_string).collect();
        if next.origin() != self.url.origin() {
            self.login = None;
            dropped.extend(["authorization", "cookie", "host"].map(str::to_owned));
        }
        if status.as_u16() <= 303 {
            self.body = None;
            dropped.extend(["content-type", "content-length"].map(str::to_owned));
            if self.method == Method::POST || (self.method != Method::HEAD && status != StatusCode::MOVED_PERMANENTLY) {
                self.method = Method::GET;
            }
        }
        for name in dropped {
            self.headers.remove(name);
        }
        self.url = next;
    }

    fn client(&self) -> Result<Client, Error> {
        let seconds = self.options["timeout"].as_number().unwrap_or(10.0);
        let timeout = Duration::from_secs_f64(if seconds > 0.0 { seconds.min(1e9) } else { 0.0 });
        let mut client = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(timeout)
            .read_timeout(timeout)
            .http1_only()
            .http1_title_case_headers()
            .no_proxy()
            .tls_danger_accept_invalid_certs(!self.flag("validate_certs", true));
        let proxy = self.proxy()?;
        if let Some(bundle) = self.file("ca_path")? {
            client = client.tls_certs_only(Certificate::from_pem_bundle(&bundle)?);
        } else if self.url.scheme() == "http" && proxy.is_none() {
            // Loading the system's roots is slow, and fails in an image that has none.
            client = client.tls_certs_only([]);
        }
        if let Some(certificate) = self.file("client_cert")? {
            let key = self.file("client_key")?.unwrap_or_default();
            client = client.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
        }
        if let Some(socket) = self.options["unix_socket"].as_str() {
            client = client.unix_socket(self.work_dir.join(socket));
        }
        Ok(proxy.into_iter().fold(client, reqwest::ClientBuilder::proxy).build()?)
    }

    fn proxy(&self) -> Result<Option<Proxy>, Error> {
        let [http, https, exceptions] = &self.proxy_variables;
        let address = if self.url.scheme() == "https" { https } else { http };
        let wanted = self.flag("use_proxy", true) && exceptions.as_deref() != Some("*");
        let proxy = address.as_ref().filter(|_| wanted).map(Proxy::all).transpose()?;
        Ok(proxy.map(|proxy| proxy.no_proxy(exceptions.as_deref().and_then(NoProxy::from_string))))
    }

    fn file(&self, option: &str) -> Result<Option<Vec<u8>>, Error> {
        let read = |name| {
            disk::read(&self.work_dir.join(name))
                .map_err(|error| Error::Invalid(format!("cannot read {name}: {error}")))
        };
        self.options[option].as_str().map(read).transpose()
    }
}

/// Copies the body to `sink`, unless it is longer than `limit`. Returns its length.
pub async fn save(mut response: Response, sink: &mut (impl AsyncWrite + Unpin), limit: u64) -> Result<u64, Error> {
    let mut length = 0;
    while response.content_length().unwrap_or(0).max(length) <= limit {
        let Some(chunk) = response.chunk().await? else { return Ok(sink.flush().await.map(|()| length)?) };
        sink.write_all(&chunk).await?;
        length += chunk.len() as u64;
    }
    Err(disk::too_large(limit).into())
}

/// The whole body, unpacked if it is gzipped and `decompress` is set.
pub async fn body(response: Response, decompress: bool) -> Result<Vec<u8>, Error> {
    let gzipped = response.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let mut bytes = Vec::new();
    save(response, &mut bytes, disk::MAX_IN_MEMORY).await?;
    let unpack = gzipped && decompress && !bytes.is_empty();
    Ok(if unpack { disk::read_all(flate2::read::MultiGzDecoder::new(&*bytes))? } else { bytes })
}

/// "HTTP Error 404: Not Found".
pub fn complaint(status: StatusCode) -> String {
    format!("HTTP Error {}: {}", status.as_u16(), status.canonical_reason().unwrap_or_default())
}
