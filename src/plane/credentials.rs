//! The plane's certificates, tokens and kubeconfig files.

use std::fs;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::json;

pub const ADMIN_KUBECONFIG: &str = "kubeconfig";
pub const OPERATOR_KUBECONFIG: &str = "operator.kubeconfig";
pub const SERVER_CERTIFICATE: &str = "tls.crt";
pub const SERVER_KEY: &str = "tls.key";
pub const TOKENS: &str = "tokens.csv";
pub const OPERATOR: &str = "operator";
const AUTHORITY_CERTIFICATE: &str = "ca.crt";

/// Writes every file named above into `folder`, for an API server at `url`.
pub fn write(folder: &Path, url: &str) -> Result<()> {
    let authority = write_certificates(folder)?;
    let mut tokens = String::new();
    for (user, file) in [("admin", ADMIN_KUBECONFIG), (OPERATOR, OPERATOR_KUBECONFIG)] {
        let token = hex::encode(rand::random::<[u8; 16]>());
        tokens += &format!("{token},{user},{user},system:masters\n");
        fs::write(folder.join(file), format!("{:#}\n", kubeconfig(url, &authority, &token)))?;
    }
    Ok(fs::write(folder.join(TOKENS), tokens)?)
}

/// Returns the authority's certificate.
fn write_certificates(folder: &Path) -> Result<String> {
    let mut authority = certificate("understudy plane", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut server = certificate("localhost", &["localhost", "127.0.0.1"])?;
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;

    fs::write(folder.join(SERVER_CERTIFICATE), server.signed_by(&key, &authority)?.pem())?;
    fs::write(folder.join(SERVER_KEY), key.serialize_pem())?;
    fs::write(folder.join(AUTHORITY_CERTIFICATE), authority.pem())?;
    Ok(authority.pem())
}

fn certificate(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, name);
    let now = time::OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - time::Duration::DAY, now + time::Duration::days(365));
    Ok(params)
}

fn kubeconfig(url: &str, authority: &str, token: &str) -> serde_json::Value {
    let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "plane",
        "clusters": [{"name": "plane", "cluster": cluster}],
        "users": [{"name": "plane", "user": {"token": token}}],
        "contexts": [{"name": "plane", "context": {"cluster": "plane", "user": "plane", "namespace": "default"}}],
    })
}
