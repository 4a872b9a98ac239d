//! Any bytes give the same frames however they are cut up, and never a panic.
#![no_main]

use bytes::BytesMut;
use loop_tmux::control::{Codec, Frame};
use tokio_util::codec::Decoder;

/// The frames, and whether the stream ended cleanly.
fn decode<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Frame>, bool) {
    let (mut codec, mut buffer, mut frames) = (Codec::default(), BytesMut::new(), Vec::new());
    for chunk in chunks {
        buffer.extend_from_slice(chunk);
        while let Some(frame) = codec.decode(&mut buffer).expect("no input reaches a limit") {
            frames.push(frame);
        }
    }
    loop {
        match codec.decode_eof(&mut buffer) {
            Ok(Some(frame)) => frames.push(frame),
            end => return (frames, end.is_ok()),
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The last two bytes choose the cuts, so that a transcript is a good seed as it stands.
    let Some((stream, &[first, size])) = input.split_last_chunk() else { return };
    let (head, tail) = stream.split_at(usize::from(first).min(stream.len()));
    let chunks = [head].into_iter().chain(tail.chunks(usize::from(size) + 1));
    assert_eq!(decode([stream]), decode(chunks));
});
