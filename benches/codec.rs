//! How fast `%output` is decoded, in bytes on the wire per second.

use bytes::BytesMut;
use divan::{Bencher, black_box, counter::BytesCount};
use loop_tmux::control::Codec;
use tokio_util::codec::Decoder;

fn main() {
    divan::main();
}

/// A pty hands over at most this much in one read.
const READ: usize = 4096;

/// A compiler's log: mostly text, with a little colour.
fn log_line(n: usize) -> String {
    format!(
        "\x1b[32m   Compiling\x1b[0m package-{n} v1.{}.0 (/srv/project/crates/package-{n})\r\n",
        n % 40
    )
}

/// A full-screen program redrawing: cursor moves, true colour and box drawing.
fn screen_line(n: usize) -> String {
    let (row, shade, word) = (n % 50, n % 256, "thinking ".repeat(n % 7));
    format!(
        "\x1b[{row};1H\x1b[2K\x1b[38;2;{shade};119;87m│\x1b[39m \x1b[1m{word}\x1b[22m{n} tokens │\r\n"
    )
}

/// About 4 MB of notifications that each carry `lines` lines, escaped as tmux escapes them.
fn stream(line: fn(usize) -> String, lines: usize) -> Vec<u8> {
    let mut stream = Vec::new();
    let mut numbers = 0..;
    while stream.len() < 4_000_000 {
        stream.extend(b"%output %12 ");
        for byte in numbers.by_ref().take(lines).map(line).flat_map(String::into_bytes) {
            match byte {
                ..b' ' | b'\\' => stream.extend(format!("\\{byte:03o}").bytes()),
                _ => stream.push(byte),
            }
        }
        stream.extend(b"\r\n");
    }
    stream
}

fn decode(bencher: Bencher, stream: &[u8]) {
    bencher.counter(BytesCount::of_slice(stream)).bench(|| {
        let (mut codec, mut buffer) = (Codec::default(), BytesMut::new());
        for read in stream.chunks(READ) {
            buffer.extend_from_slice(read);
            while let Some(frame) = codec.decode(&mut buffer).unwrap() {
                black_box(frame);
            }
        }
    });
}

#[divan::bench(args = [1, 25])]
fn log(bencher: Bencher, lines: usize) {
    decode(bencher, &stream(log_line, lines));
}

#[divan::bench(args = [1, 25])]
fn screen(bencher: Bencher, lines: usize) {
    decode(bencher, &stream(screen_line, lines));
}
