//! libyaml's parser behind a safe interface. Ansible reads through libyaml, so only a port of it agrees on every file.
#![expect(unsafe_code, reason = "libyaml's API is raw pointers")]

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use libyaml_rs as sys;

use super::event::{Collection, Event, Events, Fault, Kind, Position, Span};

pub struct Parser<'text> {
    text: &'text str,
    /// From `Box::into_raw`. libyaml keeps a pointer to its parser, so that may neither move nor be borrowed uniquely.
    parser: *mut sys::yaml_parser_t,
    /// Owns the strings of the event last lent. Zeroed, it is the empty event.
    event: MaybeUninit<sys::yaml_event_t>,
}

impl<'text> Parser<'text> {
    pub fn new(text: &'text str) -> Parser<'text> {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `parser` is allocated for its type, and `text` outlives it. Initialising fails only by aborting.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        }
        Parser { text, parser, event: MaybeUninit::zeroed() }
    }

    fn advance(&mut self) -> Result<sys::yaml_event_type_t, Fault> {
        let event = self.event.as_mut_ptr();
        // SAFETY: the event is empty or was filled by the parser, and both calls leave it so.
        unsafe {
            sys::yaml_event_delete(event);
            if sys::yaml_parser_parse(self.parser, event).fail { Err(self.fault()) } else { Ok((*event).type_) }
        }
    }

    fn fault(&self) -> Fault {
        // SAFETY: the parser is initialised and idle, and its messages are null or static.
        let (parser, problem, context) = unsafe {
            let parser = &*self.parser;
            (parser, optional_text(parser.problem), optional_text(parser.context))
        };
        let problem = problem.unwrap_or("invalid YAML");
        if parser.error == sys::YAML_READER_ERROR {
            let before = &self.text[..self.text.floor_char_boundary(parser.problem_offset as usize)];
            return Position::START.after(before).fault(problem);
        }
        position(parser.problem_mark).fault(match context {
            Some(context) => format!("{problem} {context} that starts on line {}", position(parser.context_mark).line),
            None => problem.to_owned(),
        })
    }
}

impl Events for Parser<'_> {
    fn next(&mut self) -> Result<Option<Event<'_>>, Fault> {
        while matches!(self.advance()?, sys::YAML_STREAM_START_EVENT | sys::YAML_DOCUMENT_START_EVENT) {}
        // SAFETY: the event's type says which part of its union is filled, and its strings last until `advance`,
        // which the borrow of `self` puts off.
        unsafe {
            let event = self.event.assume_init_ref();
            let (data, none) = (&event.data, std::ptr::null_mut());
            let (kind, anchor, tag) = match event.type_ {
                sys::YAML_DOCUMENT_END_EVENT => (Kind::DocumentEnd, none, none),
                sys::YAML_ALIAS_EVENT => {
                    (Kind::Alias(optional_text(data.alias.anchor.cast()).unwrap_or_default()), none, none)
                }
                sys::YAML_SCALAR_EVENT => {
                    let bytes = std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                    let text = str::from_utf8(bytes).map_err(|e| position(event.start_mark).fault(e.to_string()))?;
                    (Kind::Scalar { text, plain: data.scalar.plain_implicit }, data.scalar.anchor, data.scalar.tag)
                }
                sys::YAML_SEQUENCE_START_EVENT => {
                    (Kind::Open(Collection::Sequence), data.sequence_start.anchor, data.sequence_start.tag)
                }
                sys::YAML_MAPPING_START_EVENT => {
                    (Kind::Open(Collection::Mapping), data.mapping_start.anchor, data.mapping_start.tag)
                }
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => (Kind::Close, none, none),
                _ => return Ok(None),
            };
            let (start, end) = (position(event.start_mark), position(event.end_mark));
            // A block scalar ends at the start of the line after it.
            let last_line = (end.line - u32::from(end.column == 1)).max(start.line);
            let (anchor, tag) = (optional_text(anchor.cast()), optional_text(tag.cast()));
            Ok(Some(Event { kind, anchor, tag: tag.filter(|tag| *tag != "!"), span: Span { start, last_line } }))
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: both are initialised and are not used again; the box is the one that `new` gave up.
        unsafe {
            sys::yaml_event_delete(self.event.as_mut_ptr());
            sys::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

fn position(mark: sys::yaml_mark_t) -> Position {
    Position { line: mark.line as u32 + 1, column: mark.column as u32 + 1 }
}

/// # Safety
/// `pointer` is null, or a C string that lasts for `'a`.
unsafe fn optional_text<'a>(pointer: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise. Only a tag's `%` escapes can be invalid, and no such tag is known.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str().unwrap_or("!\u{fffd}"))
}
