//! `openssl_privatekey`.

use super::key::{self, Key, Kind};
use super::{OUTPUT, Product};
use crate::graph::Footprint;
use crate::modules::builtin::files::{self, ATTRIBUTES, Algorithm, Job};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::Map;

const PARAMS: &[Param] = &[
    Param::new("type", Type::Str, "The kind of key.").default("RSA").choices(&["ECC", "Ed25519", "RSA"]),
    Param::new("size", Type::Int, "An RSA key's bits: 2048, 3072 or 4096.").default("4096"),
    Param::new("curve", Type::Str, "An ECC key's curve.").choices(&["secp256r1", "secp384r1", "secp521r1"]),
    Param::new("format", Type::Str, "`auto` is `pkcs1` where the kind has that; `auto_ignore` accepts any old key's.")
        .default("auto_ignore")
        .choices(&["auto", "auto_ignore", "pkcs1", "pkcs8"]),
    Param::new("regenerate", Type::Str, "Whether a key that does not fit is replaced, kept (`never`) or an error.")
        .default("full_idempotence")
        .choices(&["always", "fail", "full_idempotence", "never", "partial_idempotence"]),
];

pub static PRIVATE_KEY: Module = Module {
    name: "community.crypto.openssl_privatekey",
    aliases: &["ansible.builtin.openssl_privatekey"],
    summary: "Keeps a private key in a file, by default with mode 0600.",
    params: &[OUTPUT, PARAMS, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::writing_files(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let result = files::blocking(call, private_key).await?;
    if result["changed"].is_truthy() {
        call.scope.caveats().note_volatile_read();
    }
    if let Some(text) = result["privatekey"].as_str() {
        call.services.secrets.add(text.trim().as_bytes());
    }
    Ok(result.into())
}

fn wanted_kind(args: &Args) -> Result<Kind, Failure> {
    Ok(match (args.text("type"), args.text("curve")) {
        ("RSA", _) => Kind::Rsa { bits: args.int("size").and_then(|bits| bits.try_into().ok()).unwrap_or(0) },
        ("Ed25519", _) => Kind::Ed25519,
        (_, "secp256r1") => Kind::P256,
        (_, "secp384r1") => Kind::P384,
        (_, "secp521r1") => Kind::P521,
        _ => return Err(Failure::new("curve must be specified for type=ECC")),
    })
}

fn private_key(job: &Job) -> Result<Map, Failure> {
    let (args, policy) = (&job.args, job.args.text("regenerate"));
    let mut details: Map =
        ["type", "size", "curve"].into_iter().filter_map(|name| Some((name, args.get(name)?))).collect();
    let product = Product { label: key::LABEL, key: "privatekey", default_mode: Some(0o600) };
    let result = product.keep(job, |old| {
        let kind = wanted_kind(args)?;
        let pkcs8 = args.text("format") == "pkcs8" || kind == Kind::Ed25519;
        let kept = match old.filter(|_| policy != "always").map(|block| (Key::load(&block, ""), block)) {
            // A key that we cannot read may be good, and others may depend on it.
            Some((Err(unreadable), _)) => return Err(unreadable),
            Some((Ok(key), block)) => {
                let fits =
                    key.kind == kind && (args.text("format") == "auto_ignore" || pkcs8 == (block.tag() == key::LABEL));
                if !fits && policy == "fail" {
                    return Err(Failure::new("Key has wrong type, size or format, and regenerate is `fail`"));
                }
                (fits || policy == "never").then_some(block)
            }
            None => None,
        };
        let is_new = kept.is_none();
        let block = kept.map_or_else(|| Key::generate(kind, pkcs8), Ok)?;
        details.insert("fingerprint", fingerprints(&Key::load(&block, "")?.public()));
        Ok(is_new.then_some(block))
    })?;
    details.update(&result);
    Ok(details)
}

fn fingerprints(public: &[u8]) -> Map {
    let spelt = |digest: String| digest.as_bytes().chunks(2).map(String::from_utf8_lossy).collect::<Vec<_>>().join(":");
    let digests =
        Algorithm::NAMES.iter().filter_map(|name| Some((*name, Algorithm::named(name)?.digest(public).ok()?)));
    digests.map(|(name, digest)| (name, spelt(digest))).collect()
}
