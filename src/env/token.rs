//! Telling a random token from words, by how often its letters and digits change kind.

/// No provider's keys have fewer random characters.
const SHORTEST: usize = 16;
/// A shorter piece between two marks, such as `8x7B`, looks random by chance.
const SHORTEST_PIECE: usize = 6;

/// Whether enough of `word` is random that no dictionary could hold it.
pub(crate) fn is_random(word: &str) -> bool {
    let pieces = word.split(|c: char| !c.is_ascii_alphanumeric());
    let odd = pieces.filter(|piece| piece.len() >= SHORTEST_PIECE && is_odd(piece.as_bytes()));
    odd.map(str::len).sum::<usize>() >= SHORTEST
}

fn is_odd(piece: &[u8]) -> bool {
    let is_hex = piece.len() >= SHORTEST
        && piece.iter().all(u8::is_ascii_hexdigit)
        && !piece.iter().all(u8::is_ascii_digit);
    // Words, in camel case too, have hardly any of either. Random text has one every other place.
    let breaks = (1..piece.len()).filter(|&at| is_break(piece[at - 1], &piece[at..])).count();
    let unspeakable = piece.windows(4).filter(|run| run.iter().copied().all(is_consonant)).count();
    is_hex || (breaks + unspeakable) * 9 >= piece.len() * 2
}

/// Whether `rest` begins with another kind of character than `before`, and with no new word.
fn is_break(before: u8, rest: &[u8]) -> bool {
    match rest {
        [first, ..] if first.is_ascii_digit() != before.is_ascii_digit() => !begins_word(rest),
        [first, next, ..] if first.is_ascii_uppercase() && next.is_ascii_lowercase() => {
            !begins_word(rest)
        }
        [first, ..] => first.is_ascii_uppercase() && before.is_ascii_lowercase(),
        [] => false,
    }
}

fn begins_word(text: &[u8]) -> bool {
    let [first, rest @ ..] = text else { return false };
    let length = rest.iter().take(3).take_while(|byte| byte.is_ascii_lowercase()).count();
    first.is_ascii_uppercase() && length >= 2 && !text[..=length].iter().copied().all(is_consonant)
}

fn is_consonant(byte: u8) -> bool {
    byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase())
}
