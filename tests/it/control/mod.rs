//! `loop_tmux::control`, through its public API.

mod live;
mod scripted;

mod connecting;
mod deadlines;
mod framing;
mod leaving;
mod looking;
mod notifications;
mod pasting;
mod pipelining;
mod quoting;
mod recording;
mod replaying;
mod transcripts;
mod versions;

use bytes::BytesMut;
use loop_tmux::control::{Codec, Command, Error, Frame};
use tokio_util::codec::Decoder;

/// Decodes a whole stream that arrives in these pieces.
fn decode<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Frame>, Error> {
    let (mut codec, mut buffer, mut frames) = (Codec::default(), BytesMut::new(), Vec::new());
    for piece in pieces {
        buffer.extend_from_slice(piece);
        while let Some(frame) = codec.decode(&mut buffer)? {
            frames.push(frame);
        }
    }
    while let Some(frame) = codec.decode_eof(&mut buffer)? {
        frames.push(frame);
    }
    Ok(frames)
}

/// Has tmux print a format.
fn print(format: &str) -> Command {
    Command::new("display-message").word("-p").arg(format)
}
