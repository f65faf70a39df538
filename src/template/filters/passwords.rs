//! Filters that hash passwords, and that seal and open vaults.

use super::Filter;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::python::crypt::Scheme;
use crate::value::Value;
use crate::yaml::vault;

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "password_hash(hashtype='sha512', salt=None, salt_size=None, rounds=None, ident=None)",
        "A salted hash: `md5`, `apr_md5_crypt`, `sha256`, `sha512` or `bcrypt`.",
        password_hash,
    ),
    Filter::new(
        "vault(secret, salt=None, vault_id='filter_default', wrap_object=False)",
        "Encrypted as a vault.",
        seal,
    ),
    Filter::new("unvault(secret, vault_id='filter_default')", "A vault's text; other text stays as it is.", open),
];

/// The `salt` argument, or else one that `random` makes.
fn salt(call: &Call<'_>, random: impl FnOnce() -> String) -> String {
    call.optional("salt").map(Value::to_string).filter(|salt| !salt.is_empty()).unwrap_or_else(|| {
        call.render.context.before_random();
        random()
    })
}

fn password_hash(call: &Call<'_>) -> Result<Value, Error> {
    // One hash is a single step, but takes as long as millions.
    crate::isolation::check()?;
    let scheme = Scheme::named(call.str("hashtype")?)?;
    let count = |name| call.optional(name).map(|_| call.count(name)).transpose();
    let salt_size = count("salt_size")?;
    let salt = salt(call, || scheme.random_salt(salt_size));
    Ok(scheme.hash(call.input_str()?, &salt, count("rounds")?, call.optional_str("ident")?)?.into())
}

fn seal(call: &Call<'_>) -> Result<Value, Error> {
    let salt = salt(call, || hex::encode(rand::random::<[u8; 16]>()));
    let (plain, password) = (call.input_str()?.as_bytes(), call.str("secret")?.as_bytes());
    Ok(vault::encrypt(plain, password, salt.as_bytes(), call.str("vault_id")?).into())
}

fn open(call: &Call<'_>) -> Result<Value, Error> {
    let sealed = call.input_str()?.as_bytes();
    if !vault::is_encrypted(sealed) {
        return Ok(call.input.clone());
    }
    let plain = vault::decrypt(sealed, &[call.str("secret")?.into()]);
    Ok(Value::from(&*String::from_utf8_lossy(&plain.map_err(|error| call.refusal(format!("failed: {error}")))?)))
}
