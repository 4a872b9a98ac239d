//! Everything that is printed goes through here, as text or as one JSON document.

use std::{
    cell::RefCell,
    io::{
        IsTerminal, Write, {self},
    },
};

use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};

use super::{global::Format, spool};
use crate::{
    failure::{Failure, Kind},
    model::Progress,
    secrecy::{withhold, withhold_json},
};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub struct Console {
    format: Format,
    /// What text mode would have said, kept for the JSON document.
    messages: RefCell<Vec<Value>>,
    /// What stands for `loop` in the commands that a message offers.
    invocation: String,
    /// The terminal's width, if stdout is one.
    pub columns: Option<usize>,
}

/// Control characters, and those that reorder a line.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that came from outside, such as a folder's name, made safe for a terminal. This must
/// come before any cut, which could leave half a secret that no longer looks like one.
pub fn clean(text: &str) -> String {
    withhold(text).replace(is_unsafe, "?")
}

fn withhold_painted(text: &str) -> String {
    let piece = |(at, piece): (usize, &str)| {
        let (style, text) =
            piece.split_at(piece.find('m').filter(|_| at > 0).map_or(0, |at| at + 1));
        style.to_owned() + &withhold(text)
    };
    text.split('\x1b').enumerate().map(piece).collect::<Vec<_>>().join("\x1b")
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", clean(text))
}

impl Console {
    pub fn new(format: Format, invocation: &str) -> Self {
        let size = io::stdout()
            .is_terminal()
            .then(|| rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col));
        let columns = size.map(|columns| if columns < 40 { 80 } else { columns.into() });
        Self { format, messages: RefCell::default(), invocation: invocation.into(), columns }
    }

    /// Aims each command in a message at the server and the config of this run.
    pub fn aim(&self, text: &str) -> String {
        text.replace("`loop ", &format!("`{} ", self.invocation))
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Prints lines that may be [`paint`]ed, whatever the format.
    pub fn print(&self, lines: &str) {
        // Colour is dropped in a pipe, and under `NO_COLOR`.
        let mut stdout =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stdout()));
        let _ = writeln!(stdout, "{}", withhold_painted(lines));
        spool::stdout(stdout.into_inner());
    }

    /// For a script or a page that is made of `loop`'s own words, and must stay whole.
    pub fn write_generated(&self, bytes: &[u8]) {
        spool::stdout(bytes.to_vec());
    }

    /// Waits until all has been written, and gives whether some of it was lost to a full disk.
    pub fn close(&self) -> bool {
        spool::finish();
        let is_cut_short = spool::stdout_failure() == Some(io::ErrorKind::StorageFull);
        if is_cut_short {
            self.complain("error", "cannot write the output: the disk is full");
            spool::finish();
        }
        is_cut_short
    }

    /// Whether nobody reads stdout any more.
    pub fn is_closed(&self) -> bool {
        let stdout = io::stdout();
        let mut state = [PollFd::new(&stdout, PollFlags::empty())];
        spool::stdout_failure().is_some()
            || poll(&mut state, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// A sentence of the result.
    pub fn say(&self, text: &str) {
        self.say_in(PLAIN, text);
    }

    pub fn say_in(&self, style: Style, text: &str) {
        let text = &self.aim(text);
        if self.is_json() {
            self.messages.borrow_mut().push(json!({"stream": "out", "text": text}));
        } else {
            self.print(
                &self
                    .wrap(text, "")
                    .iter()
                    .map(|line| paint(style, line))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }

    /// Breaks text between words on a terminal. A pipe gets whole lines, for `grep`.
    pub fn wrap(&self, text: &str, indent: &str) -> Vec<String> {
        let options = textwrap::Options::new(self.columns.unwrap_or(usize::MAX))
            .initial_indent(indent)
            .subsequent_indent(indent);
        let options =
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        // A command stays on one line, so that it can be copied. `clean` leaves no other NUL.
        let text = clean(text);
        let glue = |(at, piece): (usize, &str)| {
            if at % 2 == 1 { piece.replace(' ', "\0") } else { piece.into() }
        };
        let text = text.split('`').enumerate().map(glue).collect::<Vec<_>>().join("`");
        textwrap::wrap(&text, options).iter().map(|line| line.replace('\0', " ")).collect()
    }

    pub fn warning(&self, text: String) {
        if self.is_json() {
            self.messages.borrow_mut().push(json!({"stream": "err", "text": self.aim(&text)}));
        } else {
            self.complain("warning", &text);
        }
    }

    /// Writes to stderr, whatever the format.
    pub fn complain(&self, label: &str, text: &str) {
        let style = if label == "error" { BAD } else { NOTICE };
        let line = format!("{label}: {}", self.aim(text));
        let line =
            if io::stderr().is_terminal() { self.wrap(&line, "").join("\n") } else { clean(&line) };
        let rest = line.strip_prefix(label).unwrap_or(&line);
        let line = format!("{}{rest}", paint(style.bold(), label));
        spool::run(move || drop(writeln!(anstream::stderr(), "{line}")));
    }

    /// An error, on stderr and in the JSON document.
    pub fn error(&self, failure: &Failure) {
        self.messages
            .borrow_mut()
            .push(json!({"stream": "err", "text": self.aim(&failure.to_string())}));
        self.complain("error", &failure.to_string());
    }

    /// One line of JSON.
    pub fn json(&self, value: Value) {
        let text = serde_json::to_string(&withhold_json(value)).unwrap_or_default();
        let (mut line, mut end) = (String::new(), 0);
        for (at, unsafe_one) in text.char_indices().filter(|(_, c)| is_unsafe(*c)) {
            line += &format!("{}\\u{:04x}", &text[end..at], u32::from(unsafe_one));
            end = at + unsafe_one.len_utf8();
        }
        spool::stdout((line + &text[end..] + "\n").into());
    }

    /// Ends a command: in JSON mode prints `document`, with the exit code and all that was said.
    pub fn finish(&self, document: impl FnOnce() -> Value, code: u8) -> u8 {
        if self.is_json() {
            let mut document = document();
            document["exitCode"] = code.into();
            document["messages"] = self.messages.take().into();
            self.json(document);
        }
        code
    }

    /// Reports the error that ended a command, and picks the exit code.
    pub fn fail(&self, failure: &Failure, is_status: bool) -> u8 {
        self.error(failure);
        let code = super::signals::exit_code().unwrap_or(if failure.kind == Kind::Refusal {
            2
        } else {
            1
        });
        self.finish(|| if is_status { json!({"ok": false}) } else { json!({"sessions": []}) }, code)
    }
}

/// For commands that have only warnings to pass on.
impl Progress for Console {
    fn warn(&self, warning: String) {
        self.warning(warning);
    }
}

/// `1 agent`, `2 agents`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
