//! A pane's terminal device, for undoing what a program that was ended left in it.

use std::{
    fs::File,
    io::{
        Write, {self},
    },
    path::Path,
    time::{Duration, Instant},
};

use rustix::{
    fs::{Mode, OFlags},
    termios::{
        Action, InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector,
        SpecialCodeIndex as Code, {self},
    },
};
use tokio::net::unix::pipe;

pub struct Terminal(File);

impl Terminal {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    /// False if it cannot be told.
    pub fn is_in_line_mode(path: &Path) -> bool {
        Self::open(path).and_then(|terminal| terminal.is_line_buffered()).unwrap_or(false)
    }

    /// Lets keys gather unread, each as it was pressed. They show, and edit nothing.
    pub fn gather_keys(&self) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.0)?;
        modes.local_modes -= LocalModes::ICANON | LocalModes::ISIG | LocalModes::IEXTEN;
        modes.input_modes -= InputModes::IXON;
        Ok(termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?)
    }

    /// The same, and Ctrl-C still interrupts. Gives what puts the terminal back as it was, and clears it.
    pub fn await_keys(&self) -> io::Result<impl FnOnce(&Self) + use<>> {
        let before = termios::tcgetattr(&self.0)?;
        let mut modes = before.clone();
        modes.local_modes =
            (modes.local_modes | LocalModes::ISIG) - LocalModes::ICANON - LocalModes::IEXTEN;
        modes.input_modes -= InputModes::IXON;
        for (code, value) in [(Code::VSUSP, 0), (Code::VQUIT, 0), (Code::VMIN, 1), (Code::VTIME, 0)]
        {
            modes.special_codes[code] = value;
        }
        termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?;
        Ok(move |terminal: &Self| {
            let _ = termios::tcsetattr(&terminal.0, OptionalActions::Flush, &before);
            let _ = (&terminal.0).write_all(b"\x1b[H\x1b[J");
        })
    }

    /// Scrolls what is shown, and then `more`, into the history, and turns off all that would be taken for a key.
    pub fn turn_page(&mut self, more: &str) -> io::Result<()> {
        let rows = termios::tcgetwinsize(&self.0)?.ws_row.into();
        self.restore_screen(false)?;
        self.print("\x1b[m\x1b[?1l\x1b>\x1b[?2004l\x1b[?2031l\x1b[>4m\x1b[J")?;
        // The page is turned even if the terminal has no room for all of it.
        let _ = self.print(&more.trim_end().replace('\n', "\r\n"));
        self.print(&format!("{}\x1b[H", "\n".repeat(rows)))
    }

    /// Waits until keys have come since the last call with this `watch`, and reads none.
    pub async fn new_keys(&self, watch: &pipe::Receiver) -> io::Result<()> {
        loop {
            watch.readable().await?;
            let _ = watch.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            if self.has_input()? {
                return Ok(());
            }
        }
    }

    pub fn watch(&self) -> io::Result<pipe::Receiver> {
        pipe::Receiver::from_file_unchecked(self.0.try_clone()?)
    }

    /// Takes the keys that wait, until none has come for `lull`.
    pub async fn take_input(&self, lull: Duration) -> Vec<u8> {
        let (mut keys, began) = (Vec::new(), Instant::now());
        loop {
            // It ends in an error once nothing more is there.
            let _ = io::Read::read_to_end(&mut &self.0, &mut keys);
            tokio::time::sleep(lull).await;
            if !self.has_input().unwrap_or(false) || began.elapsed() > Duration::from_secs(5) {
                return keys;
            }
        }
    }

    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes())
    }

    /// Drops keys that nobody has read yet.
    pub fn discard_input(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.0, QueueSelector::IFlush)?)
    }

    /// Whether keys are waiting that nobody has read.
    pub fn has_input(&self) -> io::Result<bool> {
        Ok(rustix::io::ioctl_fionread(&self.0)? > 0)
    }

    /// Undoes a Ctrl-S, under which whoever prints would hang.
    pub fn resume_output(&self) -> io::Result<()> {
        // Linux resumes only what this same call has suspended.
        termios::tcflow(&self.0, Action::OOff)?;
        Ok(termios::tcflow(&self.0, Action::OOn)?)
    }

    /// Drops input until no more comes, and gives whether that happened in time. The kernel holds
    /// a few KB, and tmux refills that from the rest of a paste.
    pub async fn drain_input(&self) -> io::Result<bool> {
        let (mut looks_owed, began) = (1, Instant::now());
        while looks_owed > 0 && began.elapsed() < Duration::from_secs(10) {
            looks_owed = if self.has_input()? { 50 } else { looks_owed - 1 };
            self.discard_input()?;
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(looks_owed == 0)
    }

    /// Whether the kernel edits lines for the reader, and so cuts them at 4,095 bytes.
    pub fn is_line_buffered(&self) -> io::Result<bool> {
        Ok(termios::tcgetattr(&self.0)?.local_modes.contains(LocalModes::ICANON))
    }

    /// Leaves raw mode, as `stty sane` would.
    pub fn restore_line_editing(&self) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.0)?;
        modes.local_modes |=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        modes.input_modes |= InputModes::ICRNL;
        modes.output_modes |= OutputModes::OPOST | OutputModes::ONLCR;
        Ok(termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?)
    }

    /// Shows the cursor, and turns off mouse and focus reports, which a shell would take for keys.
    pub fn restore_screen(&mut self, leave_alternate: bool) -> io::Result<()> {
        // On the normal screen this would move the cursor to wherever it was last saved.
        if leave_alternate {
            self.0.write_all(b"\x1b[?1049l")?;
        }
        self.0.write_all(b"\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l")
    }
}
