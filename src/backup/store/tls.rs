//! Trusting a store's self-signed certificate that is given in `SSL_CERT_FILE`.
//!
//! `openssl req -x509` marks such a certificate as an authority, and rustls refuses an authority's certificate as a
//! server's. OpenSSL and Go accept it if it is itself among the trusted ones, and so does this.

use std::sync::Arc;
use std::time::Duration;

use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use object_store::{ClientConfigKey, ClientOptions};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use super::cloud::REQUEST_TIMEOUT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// `object_store`'s own connector, unless `SSL_CERT_FILE` holds a server's certificate.
#[derive(Debug)]
pub struct Connector;

#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    by_chain: Arc<WebPkiServerVerifier>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let file = std::env::var_os("SSL_CERT_FILE").and_then(|path| CertificateDer::pem_file_iter(path).ok());
        let trusted: Vec<_> = file.into_iter().flatten().flatten().collect();
        if !trusted.iter().any(names_a_server) {
            return ReqwestConnector::default().connect(options);
        }
        let client = client(trusted, options);
        client.map(HttpClient::new).map_err(|error| object_store::Error::Generic { store: "TLS", source: error.into() })
    }
}

fn client(trusted: Vec<CertificateDer<'static>>, options: &ClientOptions) -> anyhow::Result<reqwest::Client> {
    let (provider, mut roots) = (Arc::new(rustls::crypto::aws_lc_rs::default_provider()), RootCertStore::empty());
    roots.add_parsable_certificates(trusted.iter().cloned());
    let by_chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?.dangerous();
    let tls = tls.with_custom_certificate_verifier(Arc::new(Verifier { trusted, by_chain })).with_no_client_auth();
    let mut builder = reqwest::Client::builder().tls_backend_preconfigured(tls).http1_only();
    if let Some(proxy) = options.get_config_value(&ClientConfigKey::ProxyUrl) {
        builder = builder.proxy(reqwest::Proxy::all(proxy)?);
    }
    Ok(builder.timeout(REQUEST_TIMEOUT).connect_timeout(CONNECT_TIMEOUT).build()?)
}

fn names_a_server(certificate: &CertificateDer<'_>) -> bool {
    let is_host = |name: &GeneralName<'_>| matches!(name, GeneralName::DNSName(_) | GeneralName::IPAddress(_));
    parse_x509_certificate(certificate).is_ok_and(|(_, parsed)| {
        parsed
            .subject_alternative_name()
            .ok()
            .flatten()
            .is_some_and(|names| names.value.general_names.iter().any(is_host))
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.trusted.iter().any(|trusted| trusted[..] == certificate[..]) {
            return self.by_chain.verify_server_cert(certificate, intermediates, name, ocsp, now);
        }
        verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        match parse_x509_certificate(certificate) {
            Ok((_, parsed)) if parsed.validity().is_valid() => Ok(ServerCertVerified::assertion()),
            Ok(_) => Err(CertificateError::Expired.into()),
            Err(_) => Err(CertificateError::BadEncoding.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.by_chain.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.by_chain.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_chain.supported_verify_schemes()
    }
}
