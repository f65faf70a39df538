//! The built-in lookups. A new one is a function, and an entry in [`LOOKUPS`].

mod collections;
mod commands;
mod files;
mod options;
mod passwords;
mod sequence;
mod tables;
mod url;
mod variables;

use super::{Error, Lookup};

/// The most items that a lookup makes up from a shorter description.
const MAX_ITEMS: usize = 1_000_000;

pub const LOOKUPS: &[Lookup] = &[
    Lookup::new("config(*names, on_missing='error')", "The value of a setting.", variables::config),
    Lookup::new(
        "csvfile(*keys, file='ansible.csv', delimiter='TAB', col=1, keycol=0, default=None)",
        "A column of the row that has the key.",
        tables::csvfile,
    ),
    Lookup::new("dict(*mappings)", "A `key` and a `value` for each entry.", collections::dict),
    Lookup::new("env(*names, default='')", "A variable of the operator's environment.", variables::env),
    Lookup::new("file(*paths, rstrip=True, lstrip=False)", "A file's text, found under `files`.", files::file),
    Lookup::new("fileglob(*patterns)", "The files that match a shell pattern.", files::fileglob),
    Lookup::new(
        "first_found(*names, files=[], paths=[], skip=False)",
        "The path of the first file that exists.",
        files::first_found,
    ),
    Lookup::new("indexed_items(*lists)", "Each item after its index.", collections::indexed_items),
    Lookup::new(
        "ini(*keys, file='ansible.ini', section='global', type='ini', re=False, default='', case_sensitive=False, \
         interpolation=True)",
        "A value from an INI or properties file.",
        tables::ini,
    ),
    Lookup::new("inventory_hostnames(*patterns)", "The hosts that match a pattern.", variables::inventory_hostnames),
    Lookup::new("items(*lists)", "The items of the lists, flattened by one level.", collections::items),
    Lookup::new("lines(*commands)", "Each line that a shell command prints.", commands::lines),
    Lookup::new("list(*items)", "The items as they are.", |call| Ok(call.terms.to_vec())),
    Lookup::new("nested(*lists)", "Every combination of an item from each list.", collections::nested)
        .aliases(&["cartesian", "community.general.cartesian"]),
    Lookup::new(
        "password(*paths, length=20, chars=['ascii_letters', 'digits', '.,:-_'], encrypt=None, ident=None, seed=None)",
        "A random password, kept in a file unless that is `/dev/null`.",
        passwords::password,
    ),
    Lookup::new("pipe(*commands)", "What a shell command prints.", commands::pipe),
    Lookup::new("random_choice(*items)", "One of the items.", collections::random_choice),
    Lookup::new(
        "sequence(*ranges, start=1, end=None, count=None, stride=1, format='%d')",
        "Numbers as text. The short form is `[start-]end[/stride][:format]`.",
        sequence::sequence,
    ),
    Lookup::new(
        "subelements(records, path, flags={})",
        "Each record beside each item of one of its lists.",
        collections::subelements,
    ),
    Lookup::new(
        "template(*paths, template_vars={}, convert_data=True, variable_start_string='{{', variable_end_string='}}', \
         comment_start_string='{#', comment_end_string='#}')",
        "A rendered template, found under `templates`.",
        files::template,
    ),
    Lookup::new("together(*lists)", "The lists side by side, the shorter filled with null.", collections::together),
    Lookup::new("unvault(*paths)", "A file's whole text, decrypted.", files::unvault),
    Lookup::new(
        "url(*addresses, split_lines=True, headers={}, username=None, password=None, force_basic_auth=False, \
         validate_certs=True, ca_path=None, use_proxy=True, timeout=10, follow_redirects='urllib2')",
        "What an HTTP server answers, line by line.",
        url::url,
    ),
    Lookup::new("varnames(*patterns)", "The names of variables that match.", variables::varnames),
    Lookup::new("vars(*names, default=None)", "The variable of that name.", variables::vars),
    Lookup::new("community.general.flattened(*lists)", "The items at every depth.", collections::flattened),
    Lookup::new(
        "community.general.random_string(length=8, upper=True, lower=True, numbers=True, special=True, min_upper=0, \
         min_lower=0, min_numeric=0, min_special=0, override_special=None, override_all=None, \
         ignore_similar_chars=False, similar_chars='il1LoO0', base64=False)",
        "Random characters.",
        passwords::random_string,
    ),
];

/// `count`, unless it is unknown or more than [`MAX_ITEMS`].
fn within_limit(count: Option<usize>) -> Result<usize, Error> {
    let refusal = || Error::failed(format!("the lookup would give more than the limit of {MAX_ITEMS} items"));
    count.filter(|count| *count <= MAX_ITEMS).ok_or_else(refusal)
}
