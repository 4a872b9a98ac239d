//! Each place that the finder of secrets gives can be cut out of its text, and a provider's key is
//! found whatever stands around it.
#![no_main]

// The finder is private to the library, so it is built here from the same files.
#[allow(dead_code)]
#[path = "../../src/secrecy/finder.rs"]
mod finder;
#[allow(dead_code)]
#[path = "../../src/env/token.rs"]
pub mod token;
mod env {
    pub use crate::token;
}

const KEY: &str = "sk-made-up-Zq7Lm2Xc9Vb4Nk8Jh3Gf6Ds1";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let planted = format!("{before} {KEY} {after}");
    let [_, places] = [&*text, &planted].map(|text| {
        let places = finder::find(text);
        assert!(
            places.iter().all(|place| text.get(place.clone()).is_some_and(|it| !it.is_empty()))
        );
        places
    });
    let (start, end) = (before.len() + 1, before.len() + 1 + KEY.len());
    assert!(places.iter().any(|place| place.start <= start && end <= place.end));
});
