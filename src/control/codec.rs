//! Bytes to frames, with no I/O.

use bytes::{Buf, BytesMut};
use nom::{
    IResult, Parser,
    bytes::complete::tag,
    character::complete::{u32, u64},
    combinator::all_consuming,
    sequence::preceded,
};
use tokio_util::codec::Decoder;

use super::{Error, Notification};

/// The longest line that is accepted, in bytes before its newline.
pub const MAX_LINE: usize = 16 << 20;
/// The most memory that the lines of one block may take.
pub const MAX_BLOCK: usize = 64 << 20;

/// `-CC` wraps the whole stream in a device control string.
const PREFIX: &[u8] = b"\x1bP1000p";
const SUFFIX: &[u8] = b"\x1b\\";

/// One unit of what tmux sends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame {
    /// The output of one command.
    Block(Block),
    /// A line outside a block that begins with `%`.
    Notification(Notification),
    /// Any other line: what a hook printed, or a start-up error.
    Text(Vec<u8>),
}

/// Everything from a `%begin` to its own `%end` or `%error`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// When the command ran, in seconds since 1970.
    pub time: u64,
    /// A server-wide counter, so it has gaps.
    pub number: u64,
    /// See [`Self::is_reply`].
    pub flags: u32,
    /// Whether `%error` closed it.
    pub failed: bool,
    /// The body, without line ends. tmux does not escape it.
    pub lines: Vec<Vec<u8>>,
}

impl Block {
    /// Whether this answers a command of ours, rather than a hook's or the command line's.
    pub fn is_reply(&self) -> bool {
        self.flags & 1 == 1
    }
}

/// Decodes the stream of a `tmux -C` or `tmux -CC` client.
#[derive(Debug, Default)]
pub struct Codec {
    open: Option<Block>,
    open_size: usize,
    /// Bytes known to hold no newline, so that a long line is searched once.
    searched: usize,
}

impl Codec {
    /// Takes in one line, and gives the frame that it completes.
    fn accept(&mut self, line: &[u8]) -> Result<Option<Frame>, Error> {
        let Some(block) = &mut self.open else {
            return Ok(self.accept_outside_block(line));
        };
        // A body can hold `%end` too, so all three fields must match.
        let own = Some((block.time, block.number, block.flags));
        block.failed = guard("%error", line) == own;
        if block.failed || guard("%end", line) == own {
            return Ok(self.open.take().map(Frame::Block));
        }
        self.open_size += line.len() + size_of::<Vec<u8>>();
        if self.open_size > MAX_BLOCK {
            return Err(Error::TooLong(MAX_BLOCK));
        }
        block.lines.push(line.to_vec());
        Ok(None)
    }

    fn accept_outside_block(&mut self, line: &[u8]) -> Option<Frame> {
        let line = line.strip_prefix(PREFIX).unwrap_or(line);
        if let Some((time, number, flags)) = guard("%begin", line) {
            self.open = Some(Block { time, number, flags, failed: false, lines: Vec::new() });
            self.open_size = 0;
            None
        } else if line.starts_with(b"%") {
            Some(Frame::Notification(Notification::parse(line)))
        } else {
            Some(Frame::Text(line.to_vec()))
        }
    }
}

impl Decoder for Codec {
    type Item = Frame;
    type Error = Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, Error> {
        loop {
            let newline = memchr::memchr(b'\n', &buffer[self.searched..]);
            let length = newline.map_or(buffer.len(), |at| self.searched + at);
            if length > MAX_LINE {
                return Err(Error::TooLong(MAX_LINE));
            }
            if newline.is_none() {
                self.searched = length;
                return Ok(None);
            }
            self.searched = 0;
            // The pty adds exactly one CR.
            let line = &buffer[..length];
            let frame = self.accept(line.strip_suffix(b"\r").unwrap_or(line))?;
            buffer.advance(length + 1);
            if frame.is_some() {
                return Ok(frame);
            }
        }
    }

    /// A stream that ends inside a block is [`Error::Closed`].
    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, Error> {
        if let Some(frame) = self.decode(buffer)? {
            return Ok(Some(frame));
        }
        self.searched = 0;
        let rest = buffer.split();
        if self.open.take().is_some() {
            return Err(Error::Closed);
        }
        let rest = rest.strip_suffix(SUFFIX).unwrap_or(&rest);
        Ok((!rest.is_empty()).then(|| Frame::Text(rest.to_vec())))
    }
}

/// The three numbers of a `%begin`, `%end` or `%error` line.
fn guard(keyword: &str, line: &[u8]) -> Option<(u64, u64, u32)> {
    let fields = (preceded(tag(" "), u64), preceded(tag(" "), u64), preceded(tag(" "), u32));
    let parsed: IResult<_, _, ()> = all_consuming(preceded(tag(keyword), fields)).parse(line);
    parsed.ok().map(|(_, fields)| fields)
}
