//! Python's `re`, on top of `fancy_regex`. Start at [`Regex::new`].

mod replacement;
mod translate;

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use fancy_regex::{CompileError, RegexBuilder, RegexInput};
pub use replacement::Replacement;

use crate::template::Error;
use crate::template::cache::Cache;

const CACHED_PATTERNS: usize = 512;
const MOST_BACKTRACKS: usize = 10_000_000;
const LARGEST_PROGRAM: usize = 32 << 20;
const LONGEST_RESULT: usize = 256 << 20;

/// The flags that can also be written at the start of a pattern, as `(?ims)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multi_line: bool,
    pub dot_all: bool,
}

/// Where a match must lie: the difference between `re.search`, `re.match` and `re.fullmatch`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Anywhere,
    Start,
    Whole,
}

pub struct Regex {
    pattern: String,
    flags: Flags,
    plain: fancy_regex::Regex,
    /// The slower forms that some searches need, by [`Variant::index`].
    variants: [OnceLock<fancy_regex::Result<fancy_regex::Regex>>; 16],
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Variant {
    /// The text ends in a newline, before which Python's `$` matches too.
    final_newline: bool,
    /// The text is not all ASCII. Unicode's `\w` is so large that it is compiled only then.
    unicode: bool,
    whole: bool,
    not_empty: bool,
}

impl Variant {
    fn for_text(text: &str, pattern: &str) -> Variant {
        let final_newline = text.ends_with('\n') && pattern.contains('$');
        Variant { final_newline, unicode: pattern.contains('\\') && !text.is_ascii(), ..Variant::default() }
    }

    fn index(self) -> usize {
        [self.final_newline, self.unicode, self.whole, self.not_empty]
            .into_iter()
            .fold(0, |sum, on| sum * 2 + usize::from(on))
    }
}

pub struct Match<'t> {
    text: &'t str,
    range: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Group 0 is the whole match. A group that took no part gives `None`.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.groups.get(index)?.clone().map(|range| &self.text[range])
    }
}

impl Regex {
    /// Compiles a Python pattern, or finds it compiled.
    pub fn new(pattern: &str, flags: Flags) -> Result<Arc<Regex>, Error> {
        static CACHE: LazyLock<Cache<(String, Flags), Arc<Regex>>> = LazyLock::new(|| Cache::new(CACHED_PATTERNS));
        let key = (pattern.to_owned(), flags);
        if let Some(regex) = CACHE.get(&key) {
            return Ok(regex);
        }
        let plain = build(pattern, flags, Variant::default())
            .map_err(|cause| Error::failed(format!("invalid regular expression `{pattern}`: {cause}")))?;
        let regex = Arc::new(Regex { pattern: pattern.into(), flags, plain, variants: Default::default() });
        CACHE.insert(key, regex.clone(), 1);
        Ok(regex)
    }

    /// How many groups the pattern has, besides the whole match.
    pub fn group_count(&self) -> usize {
        self.plain.captures_len() - 1
    }

    pub fn group_names(&self) -> impl Iterator<Item = (&str, usize)> {
        self.plain.capture_names().enumerate().filter_map(|(index, name)| Some((name?, index)))
    }

    /// The index of a group, given by number or by name.
    pub fn group_index(&self, name: &str) -> Option<usize> {
        match name.parse() {
            Ok(index) => Some(index).filter(|index| *index <= self.group_count()),
            Err(_) => self.plain.capture_names().position(|known| known == Some(name)),
        }
    }

    pub fn find<'t>(&self, text: &'t str, anchor: Anchor) -> Result<Option<Match<'t>>, Error> {
        let variant = Variant { whole: anchor == Anchor::Whole, ..Variant::for_text(text, &self.pattern) };
        self.run(RegexInput::new(text).anchored(anchor != Anchor::Anywhere), variant)
    }

    /// Python's `re.finditer`, in which an empty match may touch the match before it.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>, Error>> {
        let (variant, mut next) = (Variant::for_text(text, &self.pattern), Some((0, false)));
        std::iter::from_fn(move || {
            let (from, after_empty) = next.take()?;
            let found = self.find_from(text, from, after_empty, variant).transpose()?;
            Some(found.inspect(|found| next = Some((found.range.end, found.range.is_empty()))))
        })
    }

    /// Python's `re.subn`: the new text and how many matches were replaced. A `limit` of 0 means all.
    pub fn replace(&self, text: &str, replacement: &str, limit: usize) -> Result<(String, usize), Error> {
        let replacement = Replacement::new(replacement, self)?;
        let (mut out, mut copied, mut count) = (String::new(), 0, 0);
        for found in self.find_all(text).take(if limit == 0 { usize::MAX } else { limit }) {
            let found = found?;
            out += &text[copied..found.range().start];
            for piece in replacement.pieces(&found) {
                if out.len() + piece.len() > LONGEST_RESULT {
                    return Err(Error::failed(format!("the result would be longer than {} MiB", LONGEST_RESULT >> 20)));
                }
                out += piece;
            }
            (copied, count) = (found.range.end, count + 1);
        }
        Ok((out + &text[copied..], count))
    }

    fn find_from<'t>(
        &self,
        text: &'t str,
        mut from: usize,
        after_empty: bool,
        variant: Variant,
    ) -> Result<Option<Match<'t>>, Error> {
        if after_empty {
            let Some(skipped) = text[from..].chars().next() else { return Ok(None) };
            let here = RegexInput::new(text).from_pos(from).anchored(true);
            if let Some(found) = self.run(here, Variant { not_empty: true, ..variant })? {
                return Ok(Some(found));
            }
            from += skipped.len_utf8();
        }
        self.run(RegexInput::new(text).from_pos(from), variant)
    }

    fn run<'t>(&self, input: RegexInput<'t, str>, variant: Variant) -> Result<Option<Match<'t>>, Error> {
        let text = input.haystack();
        let gave_up = |cause: &fancy_regex::Error| {
            Error::failed(format!("the regular expression `{}` gave up: {cause}", self.pattern))
        };
        let built =
            || self.variants[variant.index()].get_or_init(|| build(&self.pattern, self.flags, variant)).as_ref();
        let captures = match if variant == Variant::default() { Ok(&self.plain) } else { built() } {
            Ok(regex) => regex.captures_input(input).map_err(|cause| gave_up(&cause))?,
            Err(fancy_regex::Error::CompileError(cause)) if matches!(**cause, CompileError::PatternCanNeverMatch) => {
                None
            }
            Err(cause) => return Err(gave_up(cause)),
        };
        Ok(captures.and_then(|captures| {
            let groups = captures.iter().map(|group| group.map(|group| group.range())).collect();
            Some(Match { text, range: captures.get(0)?.range(), groups })
        }))
    }
}

fn build(pattern: &str, flags: Flags, variant: Variant) -> fancy_regex::Result<fancy_regex::Regex> {
    let translated = translate::translate(pattern, variant)?;
    RegexBuilder::new(&if variant.whole { format!(r"(?:{translated})\z") } else { translated })
        .case_insensitive(flags.ignore_case)
        .multi_line(flags.multi_line)
        .dot_matches_new_line(flags.dot_all)
        .find_not_empty(variant.not_empty)
        .backtrack_limit(MOST_BACKTRACKS)
        .delegate_size_limit(LARGEST_PROGRAM)
        .build()
}

/// Python's `re.escape`.
pub fn escape(text: &str) -> String {
    let escaped = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}
