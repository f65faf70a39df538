//! The settings that change how a template's text is read, and the `#jinja2:` header that overrides them.

use minijinja::syntax::SyntaxConfig;

use super::patch::mask_backslashes;
use crate::settings::Settings;
use crate::template::python::literal;
use crate::template::{Error, ErrorKind, FileOptions};

const HEADER: &str = "#jinja2:";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub variable: [String; 2],
    pub block: [String; 2],
    pub comment: [String; 2],
    pub line_statement: String,
    pub line_comment: String,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub newline: String,
    /// Backslashes in the strings of a `{{ }}` are plain characters, as they are in a task.
    pub literal_backslashes: bool,
    pub allows_do: bool,
    pub allows_loop_controls: bool,
}

impl Dialect {
    /// For the templates in tasks and variables.
    pub fn inline(settings: &Settings) -> Dialect {
        Dialect { literal_backslashes: true, ..Dialect::file(settings, &FileOptions::default()) }
    }

    pub fn file(settings: &Settings, options: &FileOptions) -> Dialect {
        let or = |given: &Option<String>, default: &str| given.as_deref().unwrap_or(default).to_owned();
        let has = |names: [&str; 2]| settings.jinja2_extensions.iter().any(|e| names.iter().any(|n| e.ends_with(n)));
        Dialect {
            variable: [or(&options.variable_start_string, "{{"), or(&options.variable_end_string, "}}")],
            block: [or(&options.block_start_string, "{%"), or(&options.block_end_string, "%}")],
            comment: [or(&options.comment_start_string, "{#"), or(&options.comment_end_string, "#}")],
            line_statement: String::new(),
            line_comment: String::new(),
            trim_blocks: options.trim_blocks.unwrap_or(true),
            lstrip_blocks: options.lstrip_blocks.unwrap_or(false),
            keep_trailing_newline: false,
            newline: or(&options.newline_sequence, "\n"),
            literal_backslashes: false,
            allows_do: has([".do", ".ExprStmtExtension"]),
            allows_loop_controls: has([".loopcontrols", ".LoopControlExtension"]),
        }
    }

    /// Applies the header that `text` starts with, if it has one, and returns the header's length.
    pub fn read_header(&mut self, text: &str) -> Result<usize, Error> {
        let Some(rest) = text.strip_prefix(HEADER) else { return Ok(0) };
        let invalid = |what: String| Error::new(ErrorKind::Syntax, format!("the `{HEADER}` header {what}"));
        let (line, _) = rest.split_once('\n').ok_or_else(|| invalid("must end in a newline".into()))?;
        for pair in line.split(',') {
            let (key, value) = pair
                .split_once(':')
                .and_then(|(key, value)| Some((key.trim(), literal::parse(value.trim())?)))
                .ok_or_else(|| invalid(format!("needs `name: value` pairs, not `{}`", pair.trim())))?;
            let text = value.as_str().unwrap_or_default().to_owned();
            match key {
                "variable_start_string" => self.variable[0] = text,
                "variable_end_string" => self.variable[1] = text,
                "block_start_string" => self.block[0] = text,
                "block_end_string" => self.block[1] = text,
                "comment_start_string" => self.comment[0] = text,
                "comment_end_string" => self.comment[1] = text,
                "line_statement_prefix" => self.line_statement = text,
                "line_comment_prefix" => self.line_comment = text,
                "newline_sequence" => self.newline = text,
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                other => tracing::warn!("the `{HEADER}` header cannot set `{other}`, which is ignored"),
            }
        }
        Ok(HEADER.len() + line.len() + 1)
    }

    /// Whether `text` holds anything to render.
    pub fn finds_tag(&self, text: &str) -> bool {
        text.starts_with(HEADER)
            || [&self.variable, &self.block, &self.comment].iter().any(|[open, _]| text.contains(open))
    }

    pub(super) fn config(&self) -> Result<SyntaxConfig, minijinja::Error> {
        let mask = |text: &String| mask_backslashes(text);
        SyntaxConfig::builder()
            .variable_delimiters(mask(&self.variable[0]), mask(&self.variable[1]))
            .block_delimiters(mask(&self.block[0]), mask(&self.block[1]))
            .comment_delimiters(mask(&self.comment[0]), mask(&self.comment[1]))
            .line_statement_prefix(mask(&self.line_statement))
            .line_comment_prefix(mask(&self.line_comment))
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .build()
    }
}
