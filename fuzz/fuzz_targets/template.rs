#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| understudy::fuzzing::template(text));
