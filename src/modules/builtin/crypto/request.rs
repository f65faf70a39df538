//! `openssl_csr`.

use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::der::{self, sequence, tagged};
use super::extensions::{self, extension};
use super::key::{self, Key};
use super::{DIGESTS, OUTPUT, PRIVATE_KEY, Product, SIGNING_KEY, required};
use crate::modules::builtin::files::{self, ATTRIBUTES, Job};
use crate::modules::{Args, Failure, Module, Param, Type};
use crate::value::{Map, Value, map};

pub const LABEL: &str = "CERTIFICATE REQUEST";

const STRINGS: Type = Type::List(&Type::Str);
const CRITICAL: &str = "Mark that extension critical.";

/// In the order that they have in a subject. The first alias is OpenSSL's name.
const SUBJECT: &[Param] = &[
    Param::new("country_name", Type::Str, "The subject's country.").aliases(&["C", "countryName"]),
    Param::new("state_or_province_name", Type::Str, "Its state.").aliases(&["ST", "stateOrProvinceName"]),
    Param::new("locality_name", Type::Str, "Its town.").aliases(&["L", "localityName"]),
    Param::new("organization_name", Type::Str, "Its organisation.").aliases(&["O", "organizationName"]),
    Param::new("organizational_unit_name", Type::Str, "Its unit.").aliases(&["OU", "organizationalUnitName"]),
    Param::new("common_name", Type::Str, "Its name.").aliases(&["CN", "commonName"]),
    Param::new("email_address", Type::Str, "Its e-mail address.").aliases(&["E", "emailAddress"]),
];

const PARAMS: &[Param] = &[
    Param::new("subject", Type::Dict, "More parts of the subject; a list repeats its part."),
    Param::new("subject_ordered", Type::List(&Type::Dict), "As `subject`, one part to an item."),
    Param::new("subject_alt_name", STRINGS, "Such as `DNS:web` or `IP:10.0.0.1`.").aliases(&["subjectAltName"]),
    Param::new("subject_alt_name_critical", Type::Bool, CRITICAL).aliases(&["subjectAltName_critical"]),
    Param::new("use_common_name_for_san", Type::Bool, "With no `subject_alt_name`, make one of the common name.")
        .default("true")
        .aliases(&["useCommonNameForSAN"]),
    Param::new("key_usage", STRINGS, "Such as `digitalSignature`.").aliases(&["keyUsage"]),
    Param::new("key_usage_critical", Type::Bool, CRITICAL).aliases(&["keyUsage_critical"]),
    Param::new("extended_key_usage", STRINGS, "Such as `serverAuth`.").aliases(&["extKeyUsage", "extendedKeyUsage"]),
    Param::new("extended_key_usage_critical", Type::Bool, CRITICAL)
        .aliases(&["extKeyUsage_critical", "extendedKeyUsage_critical"]),
    Param::new("basic_constraints", STRINGS, "Such as `CA:TRUE` and `pathlen:0`.").aliases(&["basicConstraints"]),
    Param::new("basic_constraints_critical", Type::Bool, CRITICAL).aliases(&["basicConstraints_critical"]),
    Param::new("create_subject_key_identifier", Type::Bool, "Ask for an identifier made from the key."),
    Param::new("digest", Type::Str, "The digest of an RSA signature.").default("sha256").choices(DIGESTS),
];

pub static REQUEST: Module = Module {
    name: "community.crypto.openssl_csr",
    aliases: &["ansible.builtin.openssl_csr"],
    summary: "Keeps a certificate signing request in a file.",
    params: &[OUTPUT, SIGNING_KEY, SUBJECT, PARAMS, ATTRIBUTES],
    run: |call| Box::pin(files::run(call, request)),
    ..PRIVATE_KEY
};

fn request(job: &Job) -> Result<Map, Failure> {
    let (args, subject) = (&job.args, subject(&job.args));
    let mut names: Vec<_> = args.strings("subject_alt_name").into_iter().map(str::to_owned).collect();
    if names.is_empty() && args.flag("use_common_name_for_san") {
        let common_name = subject.iter().find(|(attribute, _)| extensions::is_common_name(attribute));
        names.extend(common_name.map(|(_, name)| format!("DNS:{name}")));
    }
    let mut result = Product { label: LABEL, key: "csr", default_mode: None }.keep(job, |old| {
        let key = Key::load(&required(job, "privatekey", key::LABEL)?, args.text("digest"))?;
        let attributes = tagged(der::EXPLICIT, &extension_request(args, &names, &key)?);
        let signed = sequence(&[der::unsigned(&[]), extensions::name(&subject)?, key.public(), attributes]);
        let old = old.as_ref().and_then(|old| X509CertificationRequest::from_der(old.contents()).ok());
        let is_current = old.is_some_and(|(_, old)| old.certification_request_info.raw == signed);
        (!is_current).then(|| key.sign(LABEL, &signed)).transpose()
    })?;
    result.update(&map! {
        "privatekey" => args.get("privatekey_path"), "subjectAltName" => names, "keyUsage" => args.get("key_usage"),
        "extendedKeyUsage" => args.get("extended_key_usage"), "basicConstraints" => args.get("basic_constraints"),
        "subject" => subject.into_iter().map(|(attribute, value)| vec![attribute, value]).collect::<Value>(),
    });
    Ok(result)
}

fn subject(args: &Args) -> Vec<(String, String)> {
    let named = SUBJECT.iter().filter_map(|param| Some((param.aliases[0].to_owned(), args.get(param.name)?)));
    let mappings = args.get("subject").into_iter().chain(args.items("subject_ordered")).filter_map(Value::as_map);
    let parts = named.chain(mappings.flat_map(Map::iter).map(|(attribute, value)| (attribute.to_string(), value)));
    let each_value = parts.flat_map(|(attribute, values)| {
        let values =
            values.items().chain(values.as_list().is_none().then_some(values)).filter(|value| value.is_truthy());
        values.map(move |value| (attribute.clone(), value.to_string()))
    });
    each_value.collect()
}

/// The attribute that asks for extensions; nothing if none is wanted.
fn extension_request(args: &Args, names: &[String], key: &Key) -> Result<Vec<u8>, Failure> {
    type Encode = fn(&[&str]) -> Result<Vec<u8>, Failure>;
    let mut wanted = Vec::new();
    for (param, number, encode) in [
        ("subject_alt_name", extensions::SUBJECT_ALT_NAME, extensions::alternative_names as Encode),
        ("key_usage", extensions::KEY_USAGE, extensions::key_usage),
        ("extended_key_usage", extensions::EXTENDED_KEY_USAGE, extensions::extended_key_usage),
        ("basic_constraints", extensions::BASIC_CONSTRAINTS, extensions::basic_constraints),
    ] {
        let given =
            if param == "subject_alt_name" { names.iter().map(String::as_str).collect() } else { args.strings(param) };
        if !given.is_empty() {
            let given: Vec<_> = given.into_iter().map(str::trim).collect();
            wanted.push(extension(number, args.flag(&format!("{param}_critical")), &encode(&given)?));
        }
    }
    if args.flag("create_subject_key_identifier") {
        let identifier = tagged(der::OCTET_STRING, &key::identifier(&key.public())?);
        wanted.push(extension(extensions::SUBJECT_KEY_IDENTIFIER, false, &identifier));
    }
    let attribute = sequence(&[der::oid(&[1, 2, 840, 113_549, 1, 9, 14]), tagged(der::SET, &sequence(&wanted))]);
    Ok(if wanted.is_empty() { Vec::new() } else { attribute })
}
