//! The lookups that pick a value out of an INI or CSV file.

use ini::{Ini, ParseOption};

use super::files::read;
use super::options::{Options, text_terms};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::template::{Error, LookupCall};
use crate::value::Value;

const INI_OPTIONS: &[&str] =
    &["type", "section", "file", "re", "encoding", "default", "case_sensitive", "allow_no_value", "interpolation"];
const CSV_OPTIONS: &[&str] = &["col", "keycol", "default", "delimiter", "file", "encoding"];

/// How many `%(name)s` one value may come to hold.
const MAX_INTERPOLATIONS: usize = 100;

fn read_table(call: &LookupCall<'_>, options: &Options, default_file: &str) -> Result<String, Error> {
    let encoding = options.text_or("encoding", "utf-8").to_lowercase();
    if !matches!(encoding.as_str(), "utf-8" | "utf8" | "utf-8-sig" | "ascii") {
        return Err(Error::failed(format!("the encoding `{encoding}` is not supported; save the file as UTF-8")));
    }
    Ok(read(call, &options.text_or("file", default_file))?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn ini(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let mut values = Vec::new();
    for term in text_terms(call)? {
        let (key, options) = Options::with_term(call, term, INI_OPTIONS)?;
        let section = Section::read(call, &options)?;
        let mut names = vec![key.as_str()];
        if options.flag("re", false) {
            let pattern = Regex::new(&key, Flags::default())?;
            names.clear();
            for name in section.entries.keys() {
                names.extend(pattern.find(name, Anchor::Start)?.map(|_| name.as_str()));
            }
        }
        for name in names {
            values.push(match section.get(name) {
                Some(value) if options.flag("interpolation", true) => section.interpolated(value, &mut 0)?.into(),
                Some(value) => value.into(),
                None => options.0.get("default").cloned().unwrap_or("".into()),
            });
        }
    }
    Ok(values)
}

/// One section over the file's `[DEFAULT]`, as Python's `configparser` sees it.
struct Section {
    entries: indexmap::IndexMap<String, String>,
    case_sensitive: bool,
}

impl Section {
    fn read(call: &LookupCall<'_>, options: &Options) -> Result<Section, Error> {
        let syntax = ParseOption {
            enabled_quote: false,
            enabled_escape: false,
            enabled_indented_mutiline_value: true,
            ..ParseOption::default()
        };
        let file = Ini::load_from_str_opt(&read_table(call, options, "ansible.ini")?, syntax)
            .map_err(|error| Error::failed(format!("{}:{error}", options.text_or("file", "ansible.ini"))))?;
        let name = (options.text_or("type", "ini") != "properties").then(|| options.text_or("section", "global"));
        let own = file.section(name.clone());
        let own = own.ok_or_else(|| Error::failed(format!("No section: '{}'", name.unwrap_or_default())))?;
        let mut section =
            Section { entries: Default::default(), case_sensitive: options.flag("case_sensitive", false) };
        let entries = file.section(Some("DEFAULT")).into_iter().chain([own]).flat_map(|entries| entries.iter());
        section.entries = entries.map(|(key, value)| (section.spelling(key), value.to_owned())).collect();
        Ok(section)
    }

    fn spelling(&self, key: &str) -> String {
        if self.case_sensitive { key.to_owned() } else { key.to_lowercase() }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(&self.spelling(key)).map(String::as_str)
    }

    fn interpolated(&self, mut rest: &str, done: &mut usize) -> Result<String, Error> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            *done += 1;
            let reference = after.strip_prefix('(').and_then(|after| after.split_once(")s"));
            let (value, after) = reference
                .and_then(|(name, after)| Some((self.get(name)?, after)))
                .filter(|_| *done <= MAX_INTERPOLATIONS)
                .ok_or_else(|| Error::failed("a `%` must start `%%`, or `%(name)s` with the name of another key"))?;
            text.push_str(&self.interpolated(value, done)?);
            rest = after;
        }
        text.push_str(rest);
        Ok(text)
    }
}

pub fn csvfile(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let mut values = Vec::new();
    for term in text_terms(call)? {
        let (key, options) = Options::with_term(call, term, CSV_OPTIONS)?;
        let delimiter = options.text_or("delimiter", "TAB").replace("TAB", "\t").parse();
        let delimiter = delimiter.map_err(|_| Error::failed("`delimiter` must be one character, or TAB"))?;
        let (key_column, column) = (options.count("keycol", 0)?, options.count("col", 1)?);
        let rows = rows(&read_table(call, &options, "ansible.csv")?, delimiter);
        match rows.iter().find(|row| row.get(key_column) == Some(&key)).map(|row| row.get(column)) {
            Some(Some(field)) => values.push(field.into()),
            Some(None) => return Err(Error::failed(format!("the row of `{key}` has no column {column}"))),
            None => values.extend(options.get("default").cloned()),
        }
    }
    Ok(values)
}

/// Excel's dialect: a field that starts with a quote runs to the next one that is not doubled.
fn rows(text: &str, delimiter: char) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut field, mut quoted) = (Vec::new(), Vec::new(), String::new(), false);
    let mut characters = text.chars().chain(['\n']).peekable();
    while let Some(c) = characters.next() {
        match c {
            '"' if quoted && characters.next_if_eq(&'"').is_some() => field.push(c),
            '"' if quoted || field.is_empty() => quoted = !quoted,
            _ if quoted || (c != delimiter && c != '\n') => field.push(c),
            _ => {
                row.push(std::mem::take(&mut field));
                rows.extend((c == '\n').then(|| std::mem::take(&mut row)));
            }
        }
    }
    rows
}
