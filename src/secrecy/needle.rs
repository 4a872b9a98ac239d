//! Finding a value again without having it.

use std::os::unix::ffi::OsStrExt;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::fingerprint::keyed;
use crate::env::Secret;

/// A keyed hash of a value, and what lets a search hash only a few places of a text.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Needle {
    pub length: usize,
    hash: u64,
    /// Two bytes of the value and the sum of all, each masked by the key.
    clue: [u8; 3],
    /// Where those two bytes stand.
    offset: usize,
    /// Tells whether the key is still the same.
    key: u16,
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn masked(clue: [u8; 3], hash: u64) -> [u8; 3] {
    let mask = keyed(&hash.to_be_bytes()).to_be_bytes();
    [0, 1, 2].map(|at| clue[at] ^ mask[at])
}

/// How seldom two bytes stand together in prose and code.
fn rarity(pair: &[u8]) -> u8 {
    let of = |byte: &u8| match byte {
        b'A'..=b'Z' | b'j' | b'q' | b'x' | b'z' => 3,
        b'0'..=b'9' => 2,
        _ => 1,
    };
    pair.iter().map(of).sum::<u8>()
        + 2 * u8::from(pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
}

impl Needle {
    /// `None` for a value that is so short that it turns up by chance.
    pub fn of(value: &Secret) -> Option<Self> {
        let bytes =
            Some(value.expose().as_bytes()).filter(|bytes| bytes.len() >= super::SHORTEST)?;
        // A provider's keys all begin alike.
        let (offset, pair) = bytes
            .windows(2)
            .enumerate()
            .skip(bytes.len() / 3)
            .max_by_key(|(_, pair)| rarity(pair))?;
        let hash = keyed(bytes);
        Some(Self {
            length: bytes.len(),
            hash,
            clue: masked([pair[0], pair[1], sum(bytes)], hash),
            offset,
            key: keyed(b"") as u16,
        })
    }

    /// False once the home folder has been restored or moved to another machine.
    pub fn can_be_found(&self) -> bool {
        self.key == keyed(b"") as u16
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        if text.len() < self.length {
            return false;
        }
        let [first, second, total] = masked(self.clue, self.hash);
        let around = |at: usize| text.get(at.checked_sub(self.offset)?..)?.get(..self.length);
        // Places may overlap, so each search begins one byte after the last find.
        let pair = [first, second];
        let finder = memmem::Finder::new(&pair);
        std::iter::successors(finder.find(text), |at| Some(at + 1 + finder.find(&text[at + 1..])?))
            .filter_map(around)
            .any(|piece| sum(piece) == total && keyed(piece) == self.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_wherever_it_stands_and_a_near_miss_is_not() {
        for value in ["sk-3f9a7Qx0c41Zk4b7e2", "aaaaaaaaaaaaab", "77777777777777"] {
            let needle = Needle::of(&Secret::new(value)).unwrap();
            for (before, after) in [("", ""), ("https://me:", "@host"), ("aa77", "")] {
                assert!(needle.is_in(format!("{before}{value}{after}").as_bytes()), "{value}");
            }
            assert!(!needle.is_in(format!("!{}!", &value[1..]).as_bytes()), "{value}");
        }
        assert_eq!(Needle::of(&Secret::new("short")), None);
    }
}
