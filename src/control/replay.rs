//! A recording played back as a transport, so that the real client runs with no tmux.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Entry, Message, command::PRIVATE};

/// Plays tmux's side of a recording to a [`Client`](super::Client).
///
/// What tmux said is held back until the client has sent all that came before it. If the client
/// sends anything else, the connection fails with the difference, which shows all of the line but
/// the arguments that are private in the recording. Timing is not replayed.
#[derive(Debug)]
pub struct Replay {
    /// The lines still to be sent, each with its line number in the recording.
    expected: VecDeque<(usize, String)>,
    received: VecDeque<(usize, Bytes)>,
    partial: Vec<u8>,
    chunk: usize,
    reader: Option<Waker>,
}

impl Replay {
    /// Replays the entries of a [`Transcript`](super::Transcript).
    pub fn new(entries: impl IntoIterator<Item = Entry>) -> Self {
        let (mut expected, mut received) = (VecDeque::new(), VecDeque::new());
        for entry in entries {
            match entry.message {
                Message::Sent(line) => expected.push_back((entry.line, line)),
                Message::Received(bytes) if bytes.is_empty() => {}
                Message::Received(bytes) => received.push_back((entry.line, bytes.into())),
            }
        }
        Self { expected, received, partial: Vec::new(), chunk: usize::MAX, reader: None }
    }

    /// Gives the client at most this many bytes at a time.
    pub fn chunked(mut self, bytes: usize) -> Self {
        self.chunk = bytes.max(1);
        self
    }

    fn check(&mut self, sent: &str) -> io::Result<()> {
        let (difference, sent) = match self.expected.pop_front() {
            Some((line, recorded)) => {
                let sent = conceal(sent, &recorded);
                if sent == recorded {
                    return Ok(());
                }
                (format!("line {line} of the recording differs\n  recorded: {recorded}"), sent)
            }
            None => ("the recording holds no more commands".into(), sent.to_owned()),
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, format!("{difference}\n  sent:     {sent}")))
    }
}

/// Leaves out of `sent` what was left out of `recorded`, argument by argument. Quoting never leaves
/// a bare `"` inside one.
fn conceal(sent: &str, recorded: &str) -> String {
    let mut recorded = recorded.split('"');
    let pieces = sent.split('"').map(|piece| match recorded.next() {
        Some(private) => match private.strip_suffix(PRIVATE) {
            Some(public) if piece.starts_with(public) => private,
            Some(_) => PRIVATE,
            None => piece,
        },
        None => piece,
    });
    pieces.collect::<Vec<_>>().join("\"")
}

impl AsyncRead for Replay {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let awaited = this.expected.front().map(|(line, _)| *line);
        match this.received.front_mut() {
            Some((line, bytes)) if awaited.is_none_or(|awaited| *line < awaited) => {
                buffer.put_slice(
                    &bytes.split_to(bytes.len().min(this.chunk).min(buffer.remaining())),
                );
                this.received.pop_front_if(|(_, bytes)| bytes.is_empty());
                Poll::Ready(Ok(()))
            }
            None if awaited.is_none() => Poll::Ready(Ok(())),
            _ => {
                this.reader = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl AsyncWrite for Replay {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            this.partial.extend_from_slice(piece);
            if this.partial.pop_if(|last| *last == b'\n').is_some() {
                let line = std::mem::take(&mut this.partial);
                this.check(&String::from_utf8_lossy(&line))?;
            }
        }
        if let Some(reader) = this.reader.take() {
            reader.wake();
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
