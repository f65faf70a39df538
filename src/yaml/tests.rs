//! Rules of loading and dumping. Each expected value is PyYAML's.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::value::Map;

fn node(text: &str) -> Result<Node, Diagnostic> {
    load_source(Source::new("vars.yml", text), &Settings::default())
}

#[test]
fn plain_scalars_have_the_types_of_yaml_1_1() {
    for (text, expected) in [
        ("[Yes, OFF, y, tRue, ~, None, =]", "[True, False, 'y', 'tRue', None, 'None', '=']"),
        (
            "[0755, 0758, 0o7, -0x_ff, 0b11, 1_0, 2:03, 0:03, 2:60]",
            "[493, '0758', '0o7', -255, 3, 10, 123, '0:03', '2:60']",
        ),
        ("[1.50, 2e3, 2.e+3, .5, +.5, -.inf, 0:01.5, 1.2.3]", "[1.5, '2e3', 2000.0, 0.5, '+.5', -inf, 1.5, '1.2.3']"),
        ("[!!str 1, !!float '2', ! 3, !!binary aGk=, !!set {a}]", "['1', 2.0, 3, b'hi', ['a']]"),
    ] {
        assert_eq!(parse(text).unwrap().repr(), expected);
    }
    assert_eq!(parse("2001-2-3 4:05:06.5 -7").unwrap().to_string(), "2001-02-03 04:05:06.500000-07:00");
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
    let text = "[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 0, <<: [*a, *b]}]";
    for value in [parse(text).unwrap(), node(text).unwrap().to_value()] {
        assert_eq!(value.items().last().unwrap().repr(), "{'y': 1, 'z': 2, 'x': 0}");
    }
}

#[test]
fn nodes_know_their_lines() {
    let file = node("# c\r\na:\r\n  - é: |\r\n      text\r\n\r\n# d\r\nb: 1\r\n").unwrap();
    let (list, number) = (file.get("a").unwrap(), file.get("b").unwrap());
    assert_eq!((list.place.line, list.place.column, list.last_line), (3, 3, 5));
    assert_eq!((number.place.line, number.place.column), (7, 4));
}

#[test]
fn json_is_read_as_json_with_positions() {
    let file =
        node("{\n\t\"n\": 1e3,\n\t\"s\": [\"\\ud83d\\ude00{{ x }}\", {\"__ansible_unsafe\": \"{{ y }}\"}]\n}").unwrap();
    assert_eq!(file.to_value().repr(), "{'n': 1000.0, 's': ['😀{{ x }}', '{{ y }}']}");
    let strings = file.get("s").unwrap();
    assert_eq!((strings.place.line, strings.place.column), (3, 7));
    let marks: Vec<_> =
        strings.to_value().items().map(|text| matches!(text, Value::Str(text) if text.is_unsafe())).collect();
    assert_eq!(marks, [false, true]);
}

#[test]
fn faults_name_their_line_and_cause() {
    let doubling: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..200).map(|n| format!("k{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, line, cause) in [
        ("a: 1\nb: {{ c }}\n", 2, "must be quoted"),
        ("a:\n\t- b\n", 2, "not tabs"),
        ("a: 1\nb: c: d\n", 2, "holds `: `"),
        ("a: 1\nb: \u{1}\n", 2, "control characters"),
        ("a:\u{a0}1\nb: 2\n", 2, "line 1 has a no-break space"),
        ("```yaml\na: 1\n```\n", 1, "Markdown fence"),
        ("a: *b", 1, "no anchor"),
        ("a: &b [*b]", 1, "inside the value"),
        ("a: !Ref b", 1, "`!Ref` is not known"),
        ("a: 2020-02-30", 1, "not a valid timestamp"),
        ("a: {<<: 1}", 1, "`<<` takes a mapping"),
        ("a: 1\n---\nb: 2", 3, "second YAML document"),
        (&"[".repeat(100_000), 1, "128 levels"),
        (&["[".repeat(100_000), "]".repeat(100_000)].concat(), 1, "128 levels"),
        (&format!("k: &a0 x\n{doubling}"), 19, "1000000 values"),
        (&format!("k: &a0 x\n{chain}"), 129, "128 levels"),
    ] {
        let message = node(text).unwrap_err().to_string();
        assert!(message.starts_with(&format!("vars.yml:{line}:")) && message.contains(cause), "{message}");
    }
}

#[test]
fn dumps_have_libyamls_bytes() {
    let usual = DumpOptions::default();
    let block = DumpOptions { default_flow_style: Some(false), indent: Some(4), ..usual.clone() };
    let literal = DumpOptions { default_style: Some('|'), ..usual.clone() };
    let narrow = DumpOptions { width: Some(10), allow_unicode: false, ..usual.clone() };
    for (text, options, expected) in [
        ("{b: [1, 'no'], a: {c: ~}}", &usual, "a: {c: null}\nb: [1, 'no']\n"),
        ("{b: [{c: 1.0e+20}, []], a: 😀}", &block, "a: \"\\U0001F600\"\nb:\n-   c: 1.0e+20\n- []\n"),
        ("[&x [1], *x]", &usual, "- &id001 [1]\n- *id001\n"),
        ("{\"a\\nb\": \"c\\n\"}", &block, "? 'a\n\n    b'\n: 'c\n\n    '\n"),
        ("[\"a\\n\\n\", 1]", &literal, "- |+\n  a\n\n- ! |-\n  1\n"),
        ("\"a\\n\"", &literal, "|\n  a\n"),
        ("éééé aa  bb cc", &narrow, "\"\\xE9\\xE9\\xE9\\xE9\n  aa  bb cc\"\n"),
    ] {
        assert_eq!(dump(&parse(text).unwrap(), options).unwrap(), expected);
    }
}

fn random_text(random: &mut StdRng) -> String {
    let pieces = [
        " ", "\n", "\t", "a", "word ", "é", "😀", "\u{85}", ":", "- ", "#", "'", "\"", "\\", "[", "}", ",", "?", "0",
        ".", "no", "<<", "---", "&a ", "*a", "!", "|", "%",
    ];
    (0..random.random_range(0..8)).map(|_| *pieces.choose(random).unwrap()).collect()
}

fn random_value(random: &mut StdRng, depth: u32) -> Value {
    let length = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 4 } else { 6 }) {
        0 => random.random_range(-99..99).into(),
        1 => (f64::from(random.random_range(-9..9)) * 10_f64.powi(random.random_range(-20..20))).into(),
        2 | 3 => random_text(random).into(),
        4 => (0..length).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..length).map(|_| (random_text(random), random_value(random, depth - 1))).collect::<Map>().into(),
    }
}

#[test]
fn whatever_is_dumped_loads_again_unchanged() {
    let random = &mut StdRng::seed_from_u64(1);
    for _ in 0..3_000 {
        let options = DumpOptions {
            indent: Some(random.random_range(0..6)),
            width: Some(random.random_range(0..20)),
            default_flow_style: *[None, Some(true), Some(false)].choose(random).unwrap(),
            default_style: *[None, None, Some('"'), Some('\''), Some('|')].choose(random).unwrap(),
            canonical: random.random_ratio(1, 10),
            ..DumpOptions::default()
        };
        let value = random_value(random, 3);
        let text = dump(&value, &options).unwrap();
        assert_eq!(parse(&text).unwrap(), value, "{text}");
    }
}

#[test]
fn both_loaders_agree_on_any_text() {
    let (random, mut loaded) = (&mut StdRng::seed_from_u64(2), 0);
    for _ in 0..5_000 {
        let text = [random_text(random), random_text(random)].concat();
        match (parse(&text), node(&text)) {
            (Ok(value), node) => {
                assert_eq!(node.unwrap().to_value(), value, "{text:?}");
                loaded += 1;
            }
            (Err(_), Err(error)) => assert!(error.render().contains("vars.yml"), "{text:?}"),
            // A project's file may have empty documents.
            (Err(_), Ok(_)) => {}
        }
    }
    assert!(loaded > 500);
}
