//! Any text is rejected with a located error, or gives a config that round-trips through TOML.
#![no_main]

use jitter_config::Config;
use jitter_reader_fuzz as _;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Config::parse("fuzz.toml", text) {
        Err(error) => assert!(error.to_string().starts_with("fuzz.toml:")),
        Ok(config) => {
            config.has_perturbations();
            let serialized = config.to_toml().expect("its paths came from UTF-8");
            assert_eq!(Config::parse("serialized.toml", &serialized).unwrap(), config);
        }
    }
});
