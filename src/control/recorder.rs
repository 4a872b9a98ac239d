//! Writing a connection down, without what must not be shared.
//!
//! Escaped bytes cannot be redacted reliably, so this works on typed commands and frames. Of what
//! tmux sends, only what is known to be harmless is kept: ids, layouts, the names of sessions and
//! clients, replies that their command declared public, and complaints about a command that had
//! no private argument.

use std::{
    fmt,
    io::{
        Write, {self},
    },
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::{
    Block, Command, Frame, Notification,
    command::PRIVATE,
    transcript::{Content, FORMAT, Header, Line, VERSION},
};

/// Records connections, in the format that [`Transcript`](super::Transcript) reads.
#[derive(Clone)]
pub struct Recorder {
    output: Arc<Mutex<Output>>,
    verbatim: bool,
    began: Instant,
}

struct Output {
    writer: Box<dyn Write + Send>,
    /// A failure to record never disturbs the connection; it is kept for `finish`.
    result: io::Result<()>,
    finished: bool,
}

impl Output {
    fn write(&mut self, line: &impl serde::Serialize) {
        if self.result.is_ok() && !self.finished {
            self.result = serde_json::to_string(line)
                .map_err(io::Error::from)
                .and_then(|json| self.writer.write_all((json + "\n").as_bytes()));
        }
    }
}

impl Recorder {
    /// A recorder whose output is safe to attach to a bug report.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        let mut output = Output { writer: Box::new(writer), result: Ok(()), finished: false };
        output.write(&Header { format: FORMAT.into(), version: VERSION });
        Self { output: Arc::new(Mutex::new(output)), verbatim: false, began: Instant::now() }
    }

    /// A recorder that keeps every byte from tmux, pane text included, for making test fixtures.
    /// Private arguments are still left out.
    pub fn verbatim(writer: impl Write + Send + 'static) -> Self {
        Self { verbatim: true, ..Self::new(writer) }
    }

    /// Writes the end mark, and reports the first write that failed.
    pub fn finish(&self) -> io::Result<()> {
        self.write(Content::End(true));
        let mut output = self.output();
        output.finished = true;
        std::mem::replace(&mut output.result, Ok(()))?;
        output.writer.flush()
    }

    pub(super) fn sent(&self, command: &Command) {
        self.write(Content::Sent(command.to_string()));
    }

    pub(super) fn received_bytes(&self, bytes: &[u8]) {
        if self.verbatim && !bytes.is_empty() {
            self.received(bytes);
        }
    }

    pub(super) fn received_frame(&self, frame: &Frame, public: bool) {
        if self.verbatim {
            return;
        }
        let mut bytes = match frame {
            Frame::Block(block) => shareable_block(block, public),
            Frame::Notification(notification) => shareable_line(notification).into_bytes(),
            Frame::Text(_) => PRIVATE.into(),
        };
        bytes.push(b'\n');
        self.received(&bytes);
    }

    fn received(&self, bytes: &[u8]) {
        self.write(Content::Received(bytes.iter().copied().map(char::from).collect()));
    }

    fn write(&self, content: Content) {
        let ms = self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        self.output().write(&Line { ms, content });
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("verbatim", &self.verbatim).finish_non_exhaustive()
    }
}

fn shareable_block(block: &Block, public: bool) -> Vec<u8> {
    let guard = format!("{} {} {}", block.time, block.number, block.flags);
    let mut bytes = format!("%begin {guard}\n").into_bytes();
    for line in &block.lines {
        bytes.extend_from_slice(if public { line } else { PRIVATE.as_bytes() });
        bytes.push(b'\n');
    }
    let keyword = if block.failed { "%error" } else { "%end" };
    bytes.extend_from_slice(format!("{keyword} {guard}").as_bytes());
    bytes
}

fn shareable_line(notification: &Notification) -> String {
    use Notification::*;
    match notification {
        Output { pane, .. } => format!("%output {pane} {PRIVATE}"),
        ExtendedOutput { pane, age, .. } => format!("%extended-output {pane} {age} : {PRIVATE}"),
        Exit { reason: None } => "%exit".into(),
        Exit { reason: Some(reason) } => format!("%exit {reason}"),
        SessionsChanged => "%sessions-changed".into(),
        SessionChanged { session, name } => format!("%session-changed {session} {name}"),
        SessionRenamed { session, name } => format!("%session-renamed {session} {name}"),
        SessionWindowChanged { session, window } => {
            format!("%session-window-changed {session} {window}")
        }
        ClientSessionChanged { client, session, name } => {
            format!("%client-session-changed {client} {session} {name}")
        }
        ClientDetached { client } => format!("%client-detached {client}"),
        WindowAdd { window } => format!("%window-add {window}"),
        WindowClose { window } => format!("%window-close {window}"),
        // A pane can name its window by printing.
        WindowRenamed { window, .. } => format!("%window-renamed {window} {PRIVATE}"),
        UnlinkedWindowAdd { window } => format!("%unlinked-window-add {window}"),
        UnlinkedWindowClose { window } => format!("%unlinked-window-close {window}"),
        UnlinkedWindowRenamed { window, .. } => {
            format!("%unlinked-window-renamed {window} {PRIVATE}")
        }
        WindowPaneChanged { window, pane } => format!("%window-pane-changed {window} {pane}"),
        PaneModeChanged { pane } => format!("%pane-mode-changed {pane}"),
        LayoutChange { window, layout, visible, flags } => {
            format!("%layout-change {window} {layout} {visible} {flags}")
        }
        Pause { pane } => format!("%pause {pane}"),
        Continue { pane } => format!("%continue {pane}"),
        SubscriptionChanged { name, session, window, index, pane, .. } => {
            let (window, index, pane) = (or_dash(*window), or_dash(*index), or_dash(*pane));
            format!("%subscription-changed {name} {session} {window} {index} {pane} : {PRIVATE}")
        }
        ConfigError { .. } => format!("%config-error {PRIVATE}"),
        Message { .. } => format!("%message {PRIVATE}"),
        PasteBufferChanged { .. } => format!("%paste-buffer-changed {PRIVATE}"),
        PasteBufferDeleted { .. } => format!("%paste-buffer-deleted {PRIVATE}"),
        // Even its keyword may be a line of text that a hook printed.
        Unknown { .. } => format!("%{PRIVATE}"),
    }
}

fn or_dash(field: Option<impl ToString>) -> String {
    field.map_or("-".into(), |field| field.to_string())
}
