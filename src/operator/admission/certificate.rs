//! The webhook's self-signed certificate: making one, judging one, and which to trust while one replaces another.

use std::sync::Arc;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use time::{Duration, OffsetDateTime};
use tokio_rustls::TlsAcceptor;

use crate::operator::endpoints::server::{self, Tls};

const LIFETIME: Duration = Duration::days(365);
const RENEWED_BEFORE: Duration = Duration::days(120);
/// For an API server whose clock is behind ours.
const BACKDATING: Duration = Duration::hours(1);
/// How long earlier certificates stay trusted beside a new one, for the replicas that have yet to see it.
const OVERLAP: Duration = Duration::minutes(10);
const MOST_TRUSTED: usize = 4;

#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub key_pem: String,
    der: CertificateDer<'static>,
    not_before: OffsetDateTime,
    not_after: OffsetDateTime,
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn issue(host: &str) -> anyhow::Result<Certificate> {
        let (mut parameters, now) = (CertificateParams::new([host.to_owned()])?, OffsetDateTime::now_utc());
        parameters.distinguished_name.push(DnType::CommonName, "understudy admission");
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        (parameters.not_before, parameters.not_after) = (now - BACKDATING, now + LIFETIME);
        let key = KeyPair::generate()?;
        Certificate::parse(parameters.self_signed(&key)?.pem(), key.serialize_pem(), host)
    }

    /// It is an error unless the key is the certificate's, and the certificate is for `host`.
    pub fn parse(pem: String, key_pem: String, host: &str) -> anyhow::Result<Certificate> {
        let der = CertificateDer::from_pem_slice(pem.as_bytes())?;
        rustls::client::verify_server_name(&(&der).try_into()?, &ServerName::try_from(host)?)?;
        let validity = x509_parser::parse_x509_certificate(&der)?.1.validity().clone();
        let (not_before, not_after) = (validity.not_before.to_datetime(), validity.not_after.to_datetime());
        let acceptor = server::acceptor(vec![der.clone()], PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?, false)?;
        Ok(Certificate { pem, key_pem, der, not_before, not_after, acceptor })
    }

    pub fn is_fresh(&self) -> bool {
        (self.not_before..self.not_after - RENEWED_BEFORE).contains(&OffsetDateTime::now_utc())
    }

    /// Whether an API server that trusts `bundle` would accept this.
    pub fn is_trusted_by(&self, bundle: &str) -> bool {
        OffsetDateTime::now_utc() < self.not_after && certificates_in(bundle).contains(&self.der)
    }

    /// The bundle to publish in place of `earlier`. Both are PEM in base64.
    pub fn bundle(&self, earlier: &str, now: OffsetDateTime) -> String {
        let is_new = now < self.not_before + BACKDATING + OVERLAP;
        let others = certificates_in(earlier).into_iter().filter(|other| is_new && *other != self.der);
        let trusted = std::iter::once(self.der.clone()).chain(others).take(MOST_TRUSTED);
        let blocks: Vec<_> = trusted.map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())).collect();
        BASE64_STANDARD.encode(pem::encode_many(&blocks))
    }
}

fn certificates_in(bundle: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(&BASE64_STANDARD.decode(bundle).unwrap_or_default()).flatten().collect()
}

/// The certificate that new connections get.
#[derive(Clone, Default)]
pub struct Serving(Arc<Mutex<Option<TlsAcceptor>>>);

impl Serving {
    pub fn present(&self, certificate: &Certificate) {
        *self.0.lock() = Some(certificate.acceptor.clone());
    }

    pub fn tls(&self) -> Tls {
        let current = self.0.clone();
        Arc::new(move || current.lock().clone().context("there is no certificate yet"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_for_another_name_or_key_is_unusable() {
        let [one, other] = ["a.b.svc"; 2].map(|host| Certificate::issue(host).unwrap());
        assert!(Certificate::parse(one.pem.clone(), one.key_pem.clone(), "a.b.svc").unwrap().is_fresh());
        assert!(Certificate::parse(one.pem.clone(), one.key_pem, "c.b.svc").is_err());
        assert!(Certificate::parse(one.pem, other.key_pem, "a.b.svc").is_err());
    }

    #[test]
    fn an_earlier_certificate_is_trusted_for_a_while_only() {
        let ([old, new], now) =
            (["127.0.0.1"; 2].map(|host| Certificate::issue(host).unwrap()), OffsetDateTime::now_utc());
        let during = new.bundle(&old.bundle("", now), now);
        assert!(old.is_trusted_by(&during) && new.is_trusted_by(&during));
        assert_eq!(new.bundle(&during, now), during);
        let after = new.bundle(&during, now + OVERLAP * 2);
        assert!(!old.is_trusted_by(&after) && new.is_trusted_by(&after));
    }
}
