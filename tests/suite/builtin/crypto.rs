//! Keys, requests and certificates.

use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::{changes_once, mode};
use crate::support::Project;

/// Makes `ca.crt`, and `NAME.key` and `NAME.crt` for `server` and `client`.
pub const AUTHORITY: &str = "
    - openssl_privatekey: {path: '{{ item }}.key', type: ECC, curve: secp256r1}
      loop: [ca, server, client]
    - openssl_csr: {path: ca.csr, privatekey_path: ca.key, CN: ca, basic_constraints: 'CA:TRUE', key_usage: keyCertSign}
    - openssl_certificate: {path: ca.crt, csr_path: ca.csr, privatekey_path: ca.key, provider: selfsigned}
    - openssl_csr:
        path: '{{ item }}.csr'
        privatekey_path: '{{ item }}.key'
        subject: {OU: [one, two], CN: '{{ item }}'}
        subject_alt_name: DNS:{{ item }},IP:127.0.0.1
        extended_key_usage: ['{{ item }}Auth']
        key_usage: [digitalSignature]
        key_usage_critical: true
      loop: [server, client]
    - x509_certificate:
        path: '{{ item }}.crt'
        csr_path: '{{ item }}.csr'
        provider: ownca
        ownca_content: \"{{ lookup('file', 'ca.crt') }}\"
        ownca_privatekey_path: ca.key
        ownca_not_after: +1w1d
      loop: [server, client]
";

fn der(project: &Project, file: &str) -> Vec<u8> {
    pem::parse(project.read(file)).unwrap().into_contents()
}

#[test]
fn a_certificate_holds_what_its_request_asked_for() {
    let project = Project::new();
    project.tasks(AUTHORITY).success();
    assert_eq!(project.tasks(AUTHORITY).recap(), "ok=5");
    let files = [der(&project, "ca.crt"), der(&project, "server.crt")];
    let [authority, server] = [0, 1].map(|index| X509Certificate::from_der(&files[index]).unwrap().1);
    server.verify_signature(Some(authority.public_key())).unwrap();
    assert!(authority.is_ca() && !server.is_ca());
    assert_eq!(server.subject().to_string(), "OU=one, OU=two, CN=server");
    let names = &server.subject_alternative_name().unwrap().unwrap().value.general_names;
    assert_eq!(*names, [GeneralName::DNSName("server"), GeneralName::IPAddress(&[127, 0, 0, 1])]);
    assert!(server.key_usage().unwrap().is_some_and(|usage| usage.critical && usage.value.flags == 1));
    assert_eq!(server.validity.not_after.timestamp() - server.validity.not_before.timestamp(), 8 * 86_400);
}

#[test]
fn a_new_authority_key_renews_all_that_it_signed() {
    let project = Project::new();
    project.tasks(AUTHORITY).success();
    let before = ["server.key", "server.csr", "server.crt"].map(|file| project.read(file));
    std::fs::remove_file(project.path("ca.key")).unwrap();
    project.tasks(AUTHORITY).success();
    let after = ["server.key", "server.csr", "server.crt"].map(|file| project.read(file));
    assert!(before[..2] == after[..2] && before[2] != after[2]);
}

#[test]
fn each_kind_of_key_is_private_and_can_sign() {
    let project = Project::new();
    for (arguments, label) in [
        ("size: 2048", "RSA PRIVATE KEY"),
        ("type: ECC, curve: secp384r1", "EC PRIVATE KEY"),
        ("type: ECC, curve: secp521r1, format: pkcs8", "PRIVATE KEY"),
        ("type: Ed25519", "PRIVATE KEY"),
    ] {
        changes_once(&project, &format!("openssl_privatekey: {{path: key, {arguments}}}"));
        changes_once(&project, "x509_certificate: {path: crt, privatekey_path: key, provider: selfsigned}");
        assert_eq!((pem::parse(project.read("key")).unwrap().tag(), mode(&project, "key")), (label, 0o600));
    }
}

#[test]
fn a_key_is_never_printed() {
    let project = Project::new();
    let task = "- openssl_privatekey: {path: key, type: Ed25519, return_content: true}";
    let outcome = project.tasks_with(task, &["--diff", "-vvv"]).success();
    assert!(!outcome.output().contains(project.read("key").lines().nth(1).unwrap()));
}
