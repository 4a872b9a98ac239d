//! Reading a transcript from its end, since one can have hundreds of megabytes.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
};

use memchr::{memchr, memmem, memrchr};
use serde_json::Value;

/// How much of a transcript is read where an older line is not worth the time.
pub const TAIL: u64 = 1 << 20;
pub const WHOLE: u64 = u64::MAX;
const CHUNK: u64 = 64 << 10;

/// The lines that hold `mention` and end within `reach` bytes of the file's end, the last first.
pub fn lines_backwards(
    path: &Path,
    mention: &str,
    reach: u64,
) -> impl Iterator<Item = Vec<u8>> + use<> {
    let (file, mention) = (File::open(path).ok(), memmem::FinderRev::new(mention).into_owned());
    let length = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
    // `text` is what lies between `start` and the lines that have been passed.
    let (mut start, mut text) = (length, Vec::new());
    std::iter::from_fn(move || {
        loop {
            let whole = if start == 0 { 0 } else { memchr(b'\n', &text).unwrap_or(text.len()) };
            if let Some(at) = mention.rfind(&text[whole..]).filter(|_| whole < text.len()) {
                let begin = memrchr(b'\n', &text[..whole + at]);
                let mut line = text.split_off(begin.map_or(0, |before| before + 1));
                text.pop();
                line.truncate(memchr(b'\n', &line).unwrap_or(line.len()));
                return Some(line);
            }
            text.truncate(whole);
            if start == 0 || length - start - whole as u64 > reach {
                return None;
            }
            // A long line is read in steps that double.
            let size = CHUNK.max(whole as u64).min(start);
            let mut earlier = vec![0; size.try_into().ok()?];
            start -= size;
            file.as_ref()?.read_exact_at(&mut earlier, start).ok()?;
            earlier.append(&mut text);
            text = earlier;
        }
    })
}

/// The same forwards, within these bytes of the file.
pub fn lines_holding(
    path: &Path,
    mention: &str,
    Range { start, end }: Range<u64>,
) -> impl Iterator<Item = Vec<u8>> + use<> {
    let mention = memmem::Finder::new(mention).into_owned();
    let file =
        File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(start)).map(|_| file));
    let lines =
        file.into_iter().flat_map(move |file| BufReader::new(file.take(end - start)).split(b'\n'));
    lines.map_while(Result::ok).filter(move |line| mention.find(line).is_some())
}

pub fn records_backwards(
    path: &Path,
    mention: &str,
    reach: u64,
) -> impl Iterator<Item = Value> + use<> {
    lines_backwards(path, mention, reach).filter_map(|line| serde_json::from_slice(&line).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_with_the_mention_comes_whole_and_in_order_unless_it_is_out_of_reach() {
        let lines: Vec<_> = (0..300)
            .map(|at| format!("{}{}{at}", "x".repeat(at % 7 * at * at), ["", "é needle "][at % 2]))
            .chain(["needle, with no end".into()])
            .collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("needle first\n{}", lines.join("\n"))).unwrap();
        let read = |reach| {
            let found = lines_backwards(file.path(), "needle", reach);
            found.map(|line| String::from_utf8(line).unwrap()).collect::<Vec<_>>()
        };
        let mut expected: Vec<_> =
            lines.iter().rev().filter(|it| it.contains("needle")).cloned().collect();
        expected.push("needle first".into());
        assert!(read(WHOLE) == expected);
        assert!(expected.starts_with(&read(TAIL)) && (2..10).contains(&read(TAIL).len()));
    }
}
