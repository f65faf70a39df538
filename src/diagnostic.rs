//! Errors that point into a user's file.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A user's file, kept so that an error can quote it.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Source> {
        Arc::new(Source { path: path.into(), text: text.into() })
    }
}

/// A position in a file. Lines and columns count from 1, columns in characters.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

impl Place {
    /// The file's path, without the working directory.
    pub fn short_path(&self) -> &Path {
        short_path(&self.source.path)
    }

    fn byte_offset(&self) -> usize {
        let text = &self.source.text;
        let line: usize = text.split_inclusive('\n').take(self.line.saturating_sub(1) as usize).map(str::len).sum();
        let before = text[line..].chars().take(self.column.saturating_sub(1) as usize).take_while(|c| *c != '\n');
        line + before.map(char::len_utf8).sum::<usize>()
    }

    fn at_byte(&self, offset: usize) -> Place {
        let before = &self.source.text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Place {
            source: self.source.clone(),
            line: before.matches('\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
        }
    }

    /// The first place at or after this one where `word` stands whole, up to and including `last_line`.
    pub fn find(&self, word: &str, last_line: u32) -> Option<Place> {
        let (text, start) = (&self.source.text, self.byte_offset());
        let whole = |at: &usize| {
            !text[..*at].ends_with(is_word_character) && !text[at + word.len()..].starts_with(is_word_character)
        };
        let found = text[start..].match_indices(word).map(|(at, _)| start + at).find(whole)?;
        Some(self.at_byte(found)).filter(|place| place.line <= last_line)
    }

    /// The bytes to underline: the word that starts here, or one character.
    fn marked_bytes(&self) -> Range<usize> {
        let start = self.byte_offset();
        let rest = &self.source.text[start..];
        let word = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
        let first = rest.chars().next().filter(|c| !matches!(c, '\n' | '\r')).map_or(0, char::len_utf8);
        start..start + word.max(first)
    }
}

/// `path` without the working directory.
pub fn short_path(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|cwd| path.strip_prefix(cwd).ok()).unwrap_or(path)
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.short_path().display(), self.line)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.column)
    }
}

/// An error for a role's author. `Display` gives one line; [`Diagnostic::render`] quotes the source.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub place: Option<Place>,
    pub help: Option<String>,
    /// How the place was reached, innermost first: "included from roles/app/tasks/main.yml:3".
    pub notes: Vec<String>,
    /// The trouble is a file or role that is not there, rather than one that is wrong.
    pub not_found: bool,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), place: None, help: None, notes: Vec::new(), not_found: false }
    }

    pub fn not_found(message: impl Into<String>) -> Diagnostic {
        Diagnostic { not_found: true, ..Diagnostic::new(message) }
    }

    pub fn at(place: &Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).or_at(place)
    }

    /// Sets the place unless a nearer one is known.
    pub fn or_at(mut self, place: &Place) -> Diagnostic {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    pub fn with_help(mut self, help: impl Into<Option<String>>) -> Diagnostic {
        self.help = help.into();
        self
    }

    pub fn with_note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }

    /// The long form, as an error, with ANSI colours that `anstream` strips where they are unwanted.
    pub fn render(&self) -> String {
        self.render_as(Level::ERROR)
    }

    pub fn render_as(&self, level: Level<'_>) -> String {
        let mut group = Group::with_title(level.primary_title(&self.message));
        if let Some(place) = &self.place {
            let snippet = Snippet::source(&place.source.text).path(place.short_path().to_string_lossy());
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(place.marked_bytes())));
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        Renderer::styled().render(&[group.elements(notes).elements(help)])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Diagnostic {}

/// "did you mean `x`?", if one of `known` is close to `wrong`.
pub fn did_you_mean<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let wanted = plain(wrong);
    let tolerance = (wanted.chars().count() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|name| name.as_ref() != wrong && name.as_ref().len().abs_diff(wrong.len()) <= 8 && wrong.len() <= 128)
        .map(|name| (strsim::osa_distance(&wanted, &plain(name.as_ref())), name))
        .filter(|(distance, _)| *distance <= tolerance && *distance < wanted.len())
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, name)| format!("did you mean `{}`?", name.as_ref()))
}
