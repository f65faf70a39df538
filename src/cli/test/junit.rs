//! The results as JUnit XML, with one suite for each file of cases.

use std::io;
use std::path::Path;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use super::report::Verdict;

type Xml = Writer<Vec<u8>>;

pub fn write(file: &Path, verdicts: &[Verdict]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, "testsuites", "understudy", verdicts).write_inner_content(|xml| {
        for suite in verdicts.chunk_by(|one, next| one.file() == next.file()) {
            let cases = |xml: &mut Xml| suite.iter().try_for_each(|verdict| case(xml, verdict));
            group(xml, "testsuite", &suite[0].file(), suite).write_inner_content(cases)?;
        }
        Ok(())
    })?;
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(file, [xml.into_inner(), vec![b'\n']].concat())
}

fn group<'a>(xml: &'a mut Xml, element: &'static str, name: &str, verdicts: &[Verdict]) -> ElementWriter<'a, Vec<u8>> {
    let failures = verdicts.iter().filter(|verdict| !verdict.has_passed()).count();
    xml.create_element(element).with_attributes([
        ("name", &*plain(name)),
        ("tests", &verdicts.len().to_string()),
        ("failures", &failures.to_string()),
        ("errors", "0"),
        ("time", &seconds(verdicts.iter().map(|verdict| verdict.took).sum())),
    ])
}

fn case(xml: &mut Xml, verdict: &Verdict) -> io::Result<()> {
    let file = plain(&verdict.file());
    let element = xml.create_element("testcase").with_attributes([
        ("name", &*plain(&verdict.name)),
        ("classname", &file),
        ("file", &file),
        ("line", &verdict.place.line.to_string()),
        ("time", &seconds(verdict.took)),
    ]);
    let Some(first) = verdict.findings.first() else { return element.write_empty().map(drop) };
    let content = |xml: &mut Xml| {
        let failure = xml.create_element("failure").with_attribute(("message", &*plain(&first.diagnostic.message)));
        failure.write_text_content(BytesText::new(&plain(&verdict.explanation())))?;
        xml.create_element("system-out").write_text_content(BytesText::new(&plain(&verdict.story))).map(drop)
    };
    element.write_inner_content(content).map(drop)
}

fn seconds(length: Duration) -> String {
    format!("{:.3}", length.as_secs_f64())
}

/// Without colours, and without the characters that XML cannot hold even when escaped.
fn plain(text: &str) -> String {
    let is_forbidden = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    anstream::adapter::strip_str(text).to_string().replace(is_forbidden, "\u{fffd}")
}
