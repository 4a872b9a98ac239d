//! Commands and their replies, pipelined over any byte stream.
//!
//! One task owns the stream; [`Client`] is a cloneable handle to it. tmux answers in order, so
//! replies are matched first in, first out. Dropping a reply's future does not withdraw the
//! command. The task ends, and drops the stream, when the stream ends, when a reply is overdue, or
//! when the last handle and the [`Frames`] have gone; from then on every call gives the reason.

use std::{
    collections::VecDeque,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};
use tokio_util::{codec::FramedRead, io::InspectReader};

use super::{
    Block, Codec, Command, DEADLINE, Error, Frame, Recorder, command::Disclosure,
    notification::text,
};

const DEFAULT_IN_FLIGHT: usize = 4;

/// What tmux sends unasked: notifications, and the output of hooks. Read it or drop it; unread
/// frames pile up.
pub type Frames = mpsc::UnboundedReceiver<Frame>;

/// The output of a command that succeeded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The lines of every command in the chain, in order.
    pub lines: Vec<Vec<u8>>,
}

impl Reply {
    /// The lines joined by newlines, with invalid UTF-8 replaced.
    pub fn text(&self) -> String {
        text(&self.lines.join(&b'\n'))
    }
}

/// How a [`Client`] behaves. Start from `default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ClientOptions {
    /// How long the oldest command may wait for its reply.
    pub deadline: Duration,
    /// Where to write both directions down.
    pub recorder: Option<Recorder>,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self { deadline: DEADLINE, recorder: None }
    }
}

/// A handle for sending commands.
#[derive(Debug, Clone)]
pub struct Client {
    requests: mpsc::UnboundedSender<Request>,
    failure: Arc<OnceLock<Error>>,
    max_in_flight: Arc<AtomicUsize>,
    is_patient: Arc<AtomicBool>,
}

type Answer = oneshot::Sender<Result<Reply, Error>>;
type Request = (Command, Answer);

impl Client {
    /// Speaks the protocol over `transport`, in a task on the current tokio runtime.
    pub fn new<T>(transport: T, options: ClientOptions) -> (Self, Frames)
    where
        T: AsyncRead + AsyncWrite + Send + 'static,
    {
        let (requests, mut inbox) = mpsc::unbounded_channel();
        let (unasked, frames) = mpsc::unbounded_channel();
        let client = Self {
            requests,
            failure: Arc::default(),
            max_in_flight: Arc::new(DEFAULT_IN_FLIGHT.into()),
            is_patient: Arc::default(),
        };
        let failure = Arc::clone(&client.failure);
        let mut driver = Driver {
            options,
            unasked,
            pending: VecDeque::new(),
            max_in_flight: Arc::clone(&client.max_in_flight),
            is_patient: Arc::clone(&client.is_patient),
            outgoing: BytesMut::new(),
            due: Instant::now(),
            fences: 0,
        };
        tokio::spawn(async move {
            let reason = driver.drive(transport, &mut inbox).await;
            tracing::debug!(%reason, "control connection ended");
            // Set before the waiting callers are dropped, so that they find it.
            let _ = failure.set(reason);
            drop((driver, inbox));
        });
        (client, frames)
    }

    /// Queues a command now, and gives its reply when awaited. Call it again before awaiting to
    /// pipeline.
    pub fn run(&self, command: Command) -> impl Future<Output = Result<Reply, Error>> + use<> {
        let (answer, reply) = oneshot::channel();
        let _ = self.requests.send((command, answer));
        let failure = Arc::clone(&self.failure);
        async move {
            let ended = |_| Err(failure.get().cloned().unwrap_or(Error::Closed));
            reply.await.unwrap_or_else(ended)
        }
    }

    /// Sets how many lines may wait in the server at once, for every handle: four at first, and
    /// never less than one. tmux drains a client's queue before it serves anyone else, so a long
    /// one freezes every terminal.
    pub fn limit_in_flight(&self, lines: usize) {
        self.max_in_flight.store(lines.max(1), Ordering::Relaxed);
    }

    /// While this is on, no reply is overdue, for every handle.
    pub fn suspend_deadline(&self, is_suspended: bool) {
        self.is_patient.store(is_suspended, Ordering::Relaxed);
    }

    /// Why the connection ended, if it has.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Waits until the connection has ended.
    pub async fn closed(&self) {
        self.requests.closed().await;
    }
}

/// What completes a command's reply.
enum End {
    /// This many more blocks, or the first error: tmux skips the rest of a line.
    Blocks(usize),
    /// The echo of this text, sent as a line of its own after the command.
    Fence(String),
}

struct Pending {
    end: End,
    disclosure: Disclosure,
    result: Result<Reply, Error>,
    answer: Answer,
}

impl Pending {
    fn is_fence(&self, block: &Block) -> bool {
        matches!(&self.end, End::Fence(fence) if block.lines == [fence.as_bytes()])
    }

    fn may_record(&self, block: &Block) -> bool {
        if block.failed {
            self.disclosure.error
        } else {
            self.disclosure.output || self.is_fence(block)
        }
    }

    /// Adds a block to the reply, and says whether it was the last.
    fn absorb(&mut self, block: Block) -> bool {
        if self.is_fence(&block) {
            return true;
        }
        match &mut self.result {
            Ok(_) if block.failed => {
                self.result = Err(Error::Refused(text(&block.lines.join(&b' '))));
            }
            Ok(reply) => reply.lines.extend(block.lines),
            Err(_) => {}
        }
        match &mut self.end {
            End::Blocks(left) => {
                *left -= 1;
                *left == 0 || block.failed
            }
            End::Fence(_) => false,
        }
    }
}

struct Driver {
    options: ClientOptions,
    unasked: mpsc::UnboundedSender<Frame>,
    pending: VecDeque<Pending>,
    max_in_flight: Arc<AtomicUsize>,
    is_patient: Arc<AtomicBool>,
    outgoing: BytesMut,
    due: Instant,
    fences: u64,
}

impl Driver {
    /// Runs until the connection ends, and gives the reason.
    async fn drive(
        &mut self,
        transport: impl AsyncRead + AsyncWrite,
        inbox: &mut mpsc::UnboundedReceiver<Request>,
    ) -> Error {
        let (reader, mut writer) = tokio::io::split(transport);
        let recorder = self.options.recorder.clone();
        let reader = InspectReader::new(reader, move |bytes: &[u8]| {
            recorder.iter().for_each(|recorder| recorder.received_bytes(bytes));
        });
        let mut frames = FramedRead::new(reader, Codec::default());
        let mut has_handles = true;
        loop {
            let has_room = self.pending.len() < self.max_in_flight.load(Ordering::Relaxed);
            // Reading comes before the deadline: a process that was suspended finds its replies.
            tokio::select! {
                biased;
                request = inbox.recv(), if has_handles && has_room => match request {
                    Some(request) => self.send(request),
                    None => has_handles = false,
                },
                written = writer.write_buf(&mut self.outgoing), if !self.outgoing.is_empty() => {
                    match written {
                        Ok(0) => return Error::Closed,
                        Ok(_) => {}
                        Err(error) => return error.into(),
                    }
                    if let Err(error) = writer.flush().await {
                        return error.into();
                    }
                }
                frame = frames.next() => match frame {
                    Some(Ok(frame)) => self.receive(frame),
                    Some(Err(error)) => return error,
                    None => return Error::Closed,
                },
                () = sleep_until(self.due), if !self.pending.is_empty() => {
                    if !self.is_patient.load(Ordering::Relaxed) {
                        return Error::Timeout(self.options.deadline);
                    }
                    self.due = Instant::now() + self.options.deadline;
                }
                () = self.unasked.closed(), if !has_handles && self.pending.is_empty() => {
                    return Error::Closed;
                }
            }
        }
    }

    fn send(&mut self, (command, answer): Request) {
        if let Err(error) = self.write(&command) {
            let _ = answer.send(Err(error));
            return;
        }
        let end = command.blocks().map_or_else(|| self.write_fence(), End::Blocks);
        if self.pending.is_empty() {
            self.due = Instant::now() + self.options.deadline;
        }
        let disclosure = command.disclosure();
        self.pending.push_back(Pending { end, disclosure, result: Ok(Reply::default()), answer });
    }

    fn write_fence(&mut self) -> End {
        self.fences += 1;
        let fence = format!("fence-{}", self.fences);
        let _ = self.write(&Command::new("display-message").word("-p").arg(&fence));
        End::Fence(fence)
    }

    fn write(&mut self, command: &Command) -> Result<(), Error> {
        self.outgoing.extend_from_slice(command.to_line()?.as_bytes());
        // LF alone: a CR would arrive as an empty line, which detaches.
        self.outgoing.extend_from_slice(b"\n");
        tracing::trace!(%command, "to tmux");
        if let Some(recorder) = &self.options.recorder {
            recorder.sent(command);
        }
        Ok(())
    }

    fn receive(&mut self, frame: Frame) {
        let answered = match &frame {
            Frame::Block(block) if block.is_reply() => self.pending.front().zip(Some(block)),
            _ => None,
        };
        if let Some(recorder) = &self.options.recorder {
            let public = answered.is_some_and(|(pending, block)| pending.may_record(block));
            recorder.received_frame(&frame, public);
        }
        match (answered.is_some(), frame) {
            (true, Frame::Block(block)) => {
                self.due = Instant::now() + self.options.deadline;
                if let Some(done) = self.pending.pop_front_if(|pending| pending.absorb(block)) {
                    let _ = done.answer.send(done.result);
                }
            }
            (_, frame) => drop(self.unasked.send(frame)),
        }
    }
}
