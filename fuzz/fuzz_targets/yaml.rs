#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| understudy::fuzzing::yaml(text));
