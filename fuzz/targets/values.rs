#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| helm_drift::fuzzing::values(text));
