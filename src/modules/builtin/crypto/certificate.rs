//! `x509_certificate`, signed by its own key or by an authority whose key is at hand.

use jiff::{SignedDuration, Timestamp};
use x509_parser::prelude::{
    FromDer, ParsedCriAttribute, ParsedExtension, X509Certificate, X509CertificationRequest, X509Extension,
};

use super::der::{self, sequence, tagged};
use super::extensions::{AUTHORITY_KEY_IDENTIFIER, SUBJECT_KEY_IDENTIFIER, extension, extension_of};
use super::key::{self, Key};
use super::{DIGESTS, OUTPUT, PRIVATE_KEY, Product, SIGNING_KEY, block, input, request, required};
use crate::disk;
use crate::modules::builtin::files::{self, ATTRIBUTES, Job};
use crate::modules::{Failure, Module, Param, Type};
use crate::value::{Map, map};

const LABEL: &str = "CERTIFICATE";

const START: &str = "When it becomes valid: `20300101000000Z`, or from now as `-1d`.";
const END: &str = "When it expires, written likewise.";
const DIGEST: &str = "The digest of an RSA signature.";
const IDENTIFIER: &str = "When to make a subject key identifier from the key.";
const IDENTIFIER_CHOICES: &[&str] = &["always_create", "create_if_not_provided", "never_create"];

const PARAMS: &[Param] = &[
    Param::new("provider", Type::Str, "Who signs.").choices(&["ownca", "selfsigned"]),
    Param::new("csr_path", Type::Path, "The request that gives the subject and the extensions."),
    Param::new("csr_content", Type::Str, "That request's text, in place of its path."),
    Param::new("ignore_timestamps", Type::Bool, "Keep a certificate whose dates differ.").default("true"),
    Param::new("selfsigned_not_before", Type::Str, START).default("+0s").aliases(&["selfsigned_notBefore"]),
    Param::new("selfsigned_not_after", Type::Str, END).default("+3650d").aliases(&["selfsigned_notAfter"]),
    Param::new("selfsigned_digest", Type::Str, DIGEST).default("sha256").choices(DIGESTS),
    Param::new("selfsigned_create_subject_key_identifier", Type::Str, IDENTIFIER).choices(IDENTIFIER_CHOICES),
    Param::new("ownca_path", Type::Path, "The authority's certificate."),
    Param::new("ownca_content", Type::Str, "That certificate's text, in place of its path."),
    Param::new("ownca_privatekey_path", Type::Path, "The authority's key."),
    Param::new("ownca_privatekey_content", Type::Str, "That key's text, in place of its path.").secret(),
    Param::new("ownca_not_before", Type::Str, START).default("+0s"),
    Param::new("ownca_not_after", Type::Str, END).default("+3650d"),
    Param::new("ownca_digest", Type::Str, DIGEST).default("sha256").choices(DIGESTS),
    Param::new("ownca_create_subject_key_identifier", Type::Str, IDENTIFIER).choices(IDENTIFIER_CHOICES),
    Param::new("ownca_create_authority_key_identifier", Type::Bool, "Name the authority's key.").default("true"),
];

pub static CERTIFICATE: Module = Module {
    name: "community.crypto.x509_certificate",
    aliases: &["openssl_certificate", "community.crypto.openssl_certificate", "ansible.builtin.openssl_certificate"],
    summary: "Keeps a certificate in a file, self-signed or signed by your own authority.",
    params: &[OUTPUT, SIGNING_KEY, PARAMS, ATTRIBUTES],
    run: |call| Box::pin(files::run(call, certificate)),
    ..PRIVATE_KEY
};

fn certificate(job: &Job) -> Result<Map, Failure> {
    let mut result = Product { label: LABEL, key: "certificate", default_mode: None }.keep(job, |old| {
        job.args.at_least_one_of(&["provider"])?;
        let draft = Draft::of(job)?;
        let validity = validity(job)?;
        if let Some((_, old)) = old.as_ref().and_then(|old| X509Certificate::from_der(old.contents()).ok()) {
            let dates = if job.args.flag("ignore_timestamps") { validity_of(&old) } else { validity };
            let again = draft.to_be_signed(old.raw_serial(), dates);
            if again == old.tbs_certificate.as_ref() && draft.signer.verifies(&again, &old.signature_value.data) {
                return Ok(None);
            }
        }
        draft.signer.sign(LABEL, &draft.to_be_signed(&rand::random::<[u8; 19]>(), validity)).map(Some)
    })?;
    result.update(&map! { "privatekey" => job.args.get("privatekey_path"), "csr" => job.args.get("csr_path") });
    if job.args.text("provider") == "ownca" {
        result.update(
            &map! { "ca_cert" => job.args.get("ownca_path"), "ca_privatekey" => job.args.get("ownca_privatekey_path") },
        );
    }
    result.update(&dates(job).unwrap_or_default());
    Ok(result)
}

/// Those of the certificate that the file now holds.
fn dates(job: &Job) -> Option<Map> {
    let block = block(&disk::read(&job.path("path").ok()?).ok()?, LABEL)?;
    let [start, end] = validity_of(&X509Certificate::from_der(block.contents()).ok()?.1);
    let spelt = |time: Timestamp| time.strftime(der::TIME_FORMAT).to_string();
    Some(map! { "notBefore" => spelt(start), "notAfter" => spelt(end) })
}

fn validity_of(certificate: &X509Certificate<'_>) -> [Timestamp; 2] {
    let dates = [certificate.validity.not_before, certificate.validity.not_after];
    dates.map(|date| Timestamp::from_second(date.timestamp()).unwrap_or_default())
}

/// One of the provider's own arguments.
fn option<'a>(job: &'a Job, name: &str) -> &'a str {
    job.args.text(&format!("{}_{name}", job.args.text("provider")))
}

fn validity(job: &Job) -> Result<[Timestamp; 2], Failure> {
    let now = Timestamp::now();
    let time = |name| {
        let text = option(job, name);
        parse_time(text, now)
            .ok_or_else(|| Failure::new(format!("`{text}` is not a time such as +365d or 20300101000000Z")))
    };
    Ok([time("not_before")?, time("not_after")?])
}

fn parse_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let Some(relative) = text.strip_prefix(['+', '-']) else {
        let time = jiff::civil::DateTime::strptime(der::TIME_FORMAT, text).ok()?;
        return jiff::tz::Offset::UTC.to_timestamp(time).ok();
    };
    let seconds = relative.to_lowercase().split_inclusive(char::is_alphabetic).try_fold(0_i64, |total, part| {
        let units = [('w', 604_800), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
        let (digits, unit) =
            units.iter().find_map(|(letter, unit)| Some((part.strip_suffix(*letter)?, *unit))).unwrap_or((part, 1));
        total.checked_add(i64::from(digits.parse::<u32>().ok()?) * unit)
    })?;
    now.checked_add(SignedDuration::from_secs(if text.starts_with('-') { -seconds } else { seconds })).ok()
}

/// A certificate but for its serial number and dates. The fields are DER.
struct Draft {
    signer: Key,
    issuer: Vec<u8>,
    subject: Vec<u8>,
    public_key: Vec<u8>,
    extensions: Vec<Vec<u8>>,
}

fn unreadable(what: &str, error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot use the {what}: {error}"))
}

impl Draft {
    fn of(job: &Job) -> Result<Draft, Failure> {
        let is_self_signed = job.args.text("provider") == "selfsigned";
        let signer = required(job, if is_self_signed { "privatekey" } else { "ownca_privatekey" }, key::LABEL)?;
        let signer = Key::load(&signer, option(job, "digest"))?;
        let nobody = sequence(&[[]]);
        let mut draft = Draft {
            public_key: signer.public(),
            signer,
            issuer: nobody.clone(),
            subject: nobody,
            extensions: Vec::new(),
        };
        if let Some(request) = input(job, "csr", request::LABEL)? {
            draft.take_request(request.contents())?;
        } else if !is_self_signed {
            draft.public_key = Key::load(&required(job, "privatekey", key::LABEL)?, "")?.public();
        }
        let identifier = tagged(der::OCTET_STRING, &key::identifier(&draft.public_key)?);
        match option(job, "create_subject_key_identifier") {
            "never_create" => {}
            policy => draft.identify(SUBJECT_KEY_IDENTIFIER, &identifier, policy == "always_create"),
        }
        if !is_self_signed {
            draft.take_authority(job, required(job, "ownca", LABEL)?.contents())?;
        } else if draft.public_key != draft.signer.public() {
            return Err(Failure::new("the request was not made with this private key"));
        }
        Ok(draft)
    }

    fn take_request(&mut self, request: &[u8]) -> Result<(), Failure> {
        let (_, request) = X509CertificationRequest::from_der(request).map_err(|error| unreadable("request", error))?;
        let info = &request.certification_request_info;
        (self.subject, self.public_key) = (info.subject.as_raw().to_vec(), info.subject_pki.raw.to_vec());
        self.issuer = self.subject.clone();
        let copied = |asked: &X509Extension<'_>| {
            extension_of(&tagged(der::OBJECT_IDENTIFIER, asked.oid.as_bytes()), asked.critical, asked.value)
        };
        for attribute in info.iter_attributes() {
            if let ParsedCriAttribute::ExtensionRequest(asked) = attribute.parsed_attribute() {
                self.extensions.extend(asked.extensions.iter().map(copied));
            }
        }
        Ok(())
    }

    fn take_authority(&mut self, job: &Job, authority: &[u8]) -> Result<(), Failure> {
        let (_, authority) = X509Certificate::from_der(authority).map_err(|error| unreadable("authority", error))?;
        if authority.public_key().raw != self.signer.public() {
            return Err(Failure::new("The CA private key does not belong to the CA certificate"));
        }
        self.issuer = authority.subject().as_raw().to_vec();
        if job.args.flag("ownca_create_authority_key_identifier") {
            let stated = authority.iter_extensions().find_map(|extension| match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(identifier) => Some(identifier.0.to_vec()),
                _ => None,
            });
            let identifier = stated.map_or_else(|| key::identifier(authority.public_key().raw), Ok)?;
            self.identify(AUTHORITY_KEY_IDENTIFIER, &sequence(&[tagged(der::IMPLICIT, &identifier)]), true);
        }
        Ok(())
    }

    /// Adds a key identifier. One that the request gave is kept unless told to `replace` it.
    fn identify(&mut self, number: u64, value: &[u8], replace: bool) {
        let is_it = |encoded: &Vec<u8>| {
            X509Extension::from_der(encoded)
                .is_ok_and(|(_, given)| given.oid.to_id_string() == format!("2.5.29.{number}"))
        };
        self.extensions.retain(|given| !(replace && is_it(given)));
        if !self.extensions.iter().any(is_it) {
            self.extensions.push(extension(number, false, value));
        }
    }

    fn to_be_signed(&self, serial: &[u8], validity: [Timestamp; 2]) -> Vec<u8> {
        let version_3 = tagged(der::EXPLICIT, &der::unsigned(&[2]));
        let extensions = if self.extensions.is_empty() {
            Vec::new()
        } else {
            tagged(der::EXPLICIT + 3, &sequence(&self.extensions))
        };
        let (serial, validity) = (der::unsigned(serial), sequence(&validity.map(der::time)));
        sequence(&[
            &version_3,
            &serial,
            &self.signer.algorithm,
            &self.issuer,
            &validity,
            &self.subject,
            &self.public_key,
            &extensions,
        ])
    }
}
