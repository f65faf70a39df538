//! Finds any spelling of any secret value in a text, while values keep being added.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{SHORTEST, SHORTEST_INSIDE_A_WORD, spellings};

/// Only this much of a spelling goes into an automaton, which would otherwise be many times a large value's size.
const HEAD: usize = 24;

/// Automata, each less than half the size of the one before. An automaton cannot grow, and building a single one anew
/// for each value would take quadratic time; here a spelling is built in only a logarithmic number of times.
#[derive(Default)]
pub struct Finder(Vec<Automaton>);

struct Automaton {
    heads: AhoCorasick,
    /// For each head, the spellings that begin with it.
    spellings: Vec<BTreeSet<String>>,
}

impl Finder {
    pub fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let mut all: Vec<String> = values.flat_map(spellings::of).filter(|text| text.len() >= SHORTEST).collect();
        while let Some(smaller) = self.0.pop_if(|last| last.spellings.len() <= 2 * all.len()) {
            all.extend(smaller.spellings.into_iter().flatten());
        }
        let mut by_head: BTreeMap<Vec<u8>, BTreeSet<String>> = BTreeMap::new();
        for spelling in all {
            by_head.entry(spelling.bytes().take(HEAD).collect()).or_default().insert(spelling);
        }
        if !by_head.is_empty() {
            let heads = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(by_head.keys());
            let heads = heads.expect("memory runs out before state ids do");
            self.0.push(Automaton { heads, spellings: by_head.into_values().collect() });
        }
    }

    /// In no order, and they may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let candidates = self.0.iter().flat_map(|automaton| {
            automaton.heads.find_overlapping_iter(text).flat_map(|head| {
                let (start, spellings) = (head.start(), &automaton.spellings[head.pattern().as_usize()]);
                let found = spellings.iter().filter(move |whole| text[start..].starts_with(*whole));
                found.map(move |whole| start..start + whole.len())
            })
        });
        candidates.filter(|range| range.len() >= SHORTEST_INSIDE_A_WORD || stands_alone(text, range)).collect()
    }
}

fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let starts_word = !before.ends_with(char::is_alphanumeric) || before.ends_with("\\n") || before.ends_with("\\t");
    starts_word && !text[range.end..].starts_with(char::is_alphanumeric)
}
