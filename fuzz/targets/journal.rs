#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| helm_drift::fuzzing::journal(bytes));
