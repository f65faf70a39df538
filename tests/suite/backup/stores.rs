//! Object stores as they are in the field: locked, slow, self-signed, and left with half an upload.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use super::rig::{Fault, Job, Link, fill, noise, s3_port, with};
use crate::support::{Process, runtime};

#[test]
fn every_upload_has_the_checksum_that_object_lock_requires() {
    let link = Link::listening_to(s3_port());
    let job = Job::in_s3(link.port);
    job.back_up(job.files("from")).success();
    let heard = link.heard();
    let uploads: Vec<&str> =
        heard.split("PUT /backups/").skip(1).map(|put| put.split("\r\n\r\n").next().unwrap()).collect();
    assert!(uploads.len() >= 3 && uploads.iter().all(|head| head.contains("x-amz-checksum-sha256:")), "{uploads:#?}");
}

#[test]
fn a_chunk_that_times_out_is_sent_again() {
    let link = Link::to(s3_port(), Fault::Hang, 100_000);
    let job = Job::in_s3(link.port).env("AWS_TIMEOUT", "10s");
    fill(&job.folder("from"));
    job.back_up(job.files("from")).success();
    assert!(link.heard().matches("partNumber=1").count() >= 2);
}

#[test]
fn the_chunks_of_a_killed_upload_are_aborted() {
    let stalled = Link::to(s3_port(), Fault::Stall, 100_000);
    let job = Job::in_s3(stalled.port);
    std::fs::write(job.folder("from").join("big"), noise(200_000)).unwrap();
    let killed = Process::spawn(&mut job.step(&job.files("from"), "store files"));
    stalled.wait_for_fault();
    drop(killed);

    let link = Link::listening_to(s3_port());
    let job = job.env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", link.port));
    job.run(&json!({}), ["abort", "abort"]).success();
    let aborts = regex::Regex::new(r"DELETE /backups/\S+/files.tar.zst\?uploadId=(?s:.*?)HTTP/1.1 204").unwrap();
    assert_eq!(aborts.find_iter(&link.heard()).count(), 1);
}

/// Serves the S3 server over TLS with a certificate such as `openssl req -x509` makes. Returns the port and that.
fn self_signed_front(name: &str) -> (u16, String) {
    let (key, mut parameters) = (KeyPair::generate().unwrap(), CertificateParams::new([name.to_owned()]).unwrap());
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = key.serialize_der().try_into().unwrap();
    let tls = tls.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key).unwrap();
    let (acceptor, server) = (tokio_rustls::TlsAcceptor::from(Arc::new(tls)), s3_port());
    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime().spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut server = tokio::net::TcpStream::connect(("127.0.0.1", server)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut server).await
            });
        }
    });
    (port, certificate.pem())
}

#[test]
fn a_self_signed_certificate_is_trusted_if_it_is_the_given_one_and_names_the_host() {
    let back_up = |port: u16, trusted: &str| {
        let job = Job::in_s3(port)
            .env("AWS_ENDPOINT_URL", &format!("https://127.0.0.1:{port}"))
            .env("SSL_CERT_FILE", "trusted.pem");
        job.project.write("trusted.pem", trusted);
        job.back_up(job.files("from"))
    };
    let ((port, certificate), (misnamed_port, misnamed)) =
        (self_signed_front("127.0.0.1"), self_signed_front("other.test"));
    back_up(port, &certificate).success();
    // A refused connection is tried again for a while, so these two wait side by side.
    std::thread::scope(|threads| {
        threads.spawn(|| back_up(port, &misnamed).failure("invalid peer certificate"));
        back_up(misnamed_port, &misnamed).failure("not valid for name");
    });
}

#[test]
fn azure_without_an_account_name_says_which_field_gives_it() {
    let job = Job::new();
    job.back_up(with(job.files("from"), json!({"location": "az://backups/one"}))).failure("set `account`");
}
