//! The env files that people really write, from `fixtures/env/cases.json`.

use std::collections::BTreeMap;

use loop_tmux::env::parse;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    name: String,
    /// Each character stands for one byte, as in Latin-1.
    bytes: String,
    gives: Outcome,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Declared { values: BTreeMap<String, String>, warns: bool },
    Refused { line: usize },
}

#[test]
fn every_case_gives_its_result() {
    let cases: Vec<Case> =
        serde_json::from_str(include_str!("../../../fixtures/env/cases.json")).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let bytes: Vec<u8> = case.bytes.chars().map(|c| c.try_into().unwrap()).collect();
        let outcome = match parse(&bytes) {
            Ok(declared) => Outcome::Declared {
                values: super::exposed(&declared.values)
                    .into_iter()
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
                warns: !declared.warnings.is_empty(),
            },
            Err(error) => Outcome::Refused { line: error.line },
        };
        assert_eq!(outcome, case.gives, "{}", case.name);
    }
}
