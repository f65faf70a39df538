//! The lookups that make up secrets. What they return is masked in all that the run prints.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::seq::{IndexedRandom, SliceRandom};

use super::options::{Options, text_terms};
use super::within_limit;
use crate::disk;
use crate::template::python::crypt::Scheme;
use crate::template::python::random::Random;
use crate::template::{Error, LookupCall, Outside};
use crate::value::Value;

const OPTIONS: &[&str] = &["length", "encrypt", "chars", "ident", "seed"];

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const WHITESPACE: &str = " \t\n\r\x0b\x0c";

/// The characters of a constant of Python's `string` module; any other name stands for its own characters.
fn character_set(name: &str) -> String {
    let parts: &[&str] = match name {
        "ascii_letters" => &[LOWER, UPPER],
        "ascii_lowercase" => &[LOWER],
        "ascii_uppercase" => &[UPPER],
        "digits" => &[DIGITS],
        "hexdigits" => &[DIGITS, "abcdefABCDEF"],
        "octdigits" => &["01234567"],
        "printable" => &[DIGITS, LOWER, UPPER, PUNCTUATION, WHITESPACE],
        "punctuation" => &[PUNCTUATION],
        "whitespace" => &[WHITESPACE],
        literal => &[literal],
    };
    parts.concat()
}

fn alphabet(chars: Option<&Value>) -> String {
    let sets: String = match chars.filter(|chars| chars.is_truthy()) {
        None => [LOWER, UPPER, DIGITS, ".,:-_"].concat(),
        Some(Value::List(names) | Value::Tuple(names)) => {
            names.iter().map(|name| character_set(&name.to_string())).collect()
        }
        Some(names) => {
            let names = names.to_string();
            // Two commas stand for one.
            names.contains(",,").then_some(",").into_iter().chain(names.split(',')).map(character_set).collect()
        }
    };
    sets.replace(['"', '\''], "")
}

fn draw(alphabet: &str, length: usize, seed: Option<&Value>) -> Result<Vec<char>, Error> {
    let alphabet: Vec<_> = alphabet.chars().collect();
    if alphabet.is_empty() && length > 0 {
        return Err(Error::failed("there are no characters to choose from"));
    }
    let mut seeded = seed.map(Random::seeded);
    let next = |_| match &mut seeded {
        Some(random) => alphabet.get(random.below(alphabet.len())),
        None => alphabet.choose(&mut rand::rng()),
    };
    Ok((0..within_limit(Some(length))?).filter_map(next).copied().collect())
}

/// What a password file holds: `PASSWORD[ salt=SALT[ ident=IDENT]]`.
#[derive(Clone, PartialEq)]
struct Stored {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Stored {
    fn read(path: &Path) -> io::Result<Option<Stored>> {
        let text = match disk::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => String::from_utf8_lossy(&bytes?).trim_end().to_owned(),
        };
        let split = |text: String, marker| match text.rsplit_once(marker) {
            Some((before, after)) => (before.to_owned(), Some(after.to_owned())),
            None => (text, None),
        };
        let (password, salt) = split(text, " salt=");
        let (salt, ident) = salt.map(|salt| split(salt, " ident=")).unzip();
        Ok(Some(Stored { password, salt, ident: ident.flatten() }))
    }

    /// Unless it may `replace`, fails with `AlreadyExists` if another run stored a password first.
    fn write(&self, path: &Path, replace: bool) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let part =
            |marker, part: &Option<String>| part.as_ref().map(|part| format!("{marker}{part}")).unwrap_or_default();
        writeln!(file, "{}{}{}", self.password, part(" salt=", &self.salt), part(" ident=", &self.ident))?;
        if replace { file.persist(path) } else { file.persist_noclobber(path) }?;
        Ok(())
    }

    /// `known`, with whatever it lacks made up.
    fn completed(known: Option<Stored>, options: &Options) -> Result<Stored, Error> {
        let mut stored = match known {
            Some(stored) => stored,
            None => {
                let password =
                    draw(&alphabet(options.get("chars")), options.count("length", 20)?, options.get("seed"))?;
                Stored { password: password.into_iter().collect(), salt: None, ident: None }
            }
        };
        if let Some(scheme) = options.text("encrypt") {
            stored.salt.get_or_insert(Scheme::named(&scheme)?.random_salt(None));
            stored.ident = stored.ident.or(options.text("ident")).or((scheme == "bcrypt").then(|| "2b".to_owned()));
        }
        Ok(stored)
    }

    fn kept_in(path: &Path, options: &Options) -> Result<Stored, Error> {
        let failed = |error| Error::failed(format!("cannot keep a password in {}: {error}", path.display()));
        let known = Stored::read(path).map_err(failed)?;
        let stored = Stored::completed(known.clone(), options)?;
        if known.as_ref() == Some(&stored) {
            return Ok(stored);
        }
        match stored.write(path, known.is_some()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => Stored::kept_in(path, options),
            written => written.map(|()| stored).map_err(failed),
        }
    }
}

pub fn password(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let password = |term| {
        crate::isolation::check()?;
        call.host.caveats().note_volatile_read();
        let (file, options) = Options::with_term(call, term, OPTIONS)?;
        let stored = if file.trim() == "/dev/null" {
            Stored::completed(None, &options)?
        } else {
            call.host.before(Outside::Anything)?;
            Stored::kept_in(&call.host.work_dir().join(crate::expand::expand_user(&file)), &options)?
        };
        call.host.secrets().add(stored.password.as_bytes());
        Ok(Value::from(match options.text("encrypt") {
            Some(scheme) => {
                let salt = stored.salt.unwrap_or_default();
                Scheme::named(&scheme)?.hash(&stored.password, &salt, None, stored.ident.as_deref())?
            }
            None => stored.password,
        }))
    };
    text_terms(call)?.into_iter().map(password).collect()
}

pub fn random_string(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let options = Options::of(call)?;
    let (mut characters, mut alphabet) = (Vec::new(), options.text_or("override_all", ""));
    if alphabet.is_empty() {
        let ignored = options.flag("ignore_similar_chars", false).then(|| options.text_or("similar_chars", "il1LoO0"));
        let special = options.text("override_special").filter(|special| !special.is_empty());
        for (switch, minimum, set) in [
            ("upper", "min_upper", UPPER),
            ("lower", "min_lower", LOWER),
            ("numbers", "min_numeric", DIGITS),
            ("special", "min_special", special.as_deref().unwrap_or(PUNCTUATION)),
        ] {
            let set = set.replace(|c| ignored.as_ref().is_some_and(|ignored| ignored.contains(c)), "");
            characters.extend(draw(&set, options.count(minimum, 0)?, None)?);
            alphabet.extend(options.flag(switch, true).then_some(set));
        }
    }
    characters.extend(draw(&alphabet, options.count("length", 8)?.saturating_sub(characters.len()), None)?);
    call.host.caveats().note_volatile_read();
    characters.shuffle(&mut rand::rng());
    let text: String = characters.into_iter().collect();
    call.host.secrets().add(text.as_bytes());
    Ok(vec![if options.flag("base64", false) { BASE64_STANDARD.encode(text) } else { text }.into()])
}
