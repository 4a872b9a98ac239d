//! Commands, built so that an argument can never become syntax.

use std::{
    ffi::{OsStr, OsString},
    fmt::{
        Display, Write, {self},
    },
    os::unix::ffi::{OsStrExt, OsStringExt},
};

use super::{Error, PaneId, Version};

/// Stands for what a recording leaves out. Quoting escapes `<`, so no real argument looks like it.
pub(super) const PRIVATE: &str = "<private>";

/// One line for tmux: a command, or several joined by [`Self::then`].
///
/// `Display` and `Debug` give the line with its private arguments left out.
#[derive(Clone)]
pub struct Command {
    parts: Vec<Part>,
    public_reply: bool,
    /// Set where tmux runs further commands on this one's behalf, each with a block of its own.
    nests: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Disclosure {
    pub output: bool,
    /// tmux's complaint can quote any argument, as in `unknown value: ...`.
    pub error: bool,
}

#[derive(Clone)]
enum Part {
    Word(&'static str),
    Argument { public: Vec<u8>, private: Option<Vec<u8>> },
    Separator,
}

impl Command {
    /// Begins a command such as `respawn-pane`.
    pub fn new(name: &'static str) -> Self {
        let nests = ["if-shell", "if", "run-shell", "run", "source-file", "source"].contains(&name);
        Self { parts: vec![Part::Word(name)], public_reply: false, nests }
    }

    /// Adds a fixed word, such as a flag. Put `--` before arguments that may begin with a dash.
    pub fn word(mut self, word: &'static str) -> Self {
        self.parts.push(Part::Word(word));
        self
    }

    /// Adds any bytes as one argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.push(argument.as_ref().as_bytes().to_vec(), None)
    }

    /// Adds an argument that recordings and traces leave out. tmux's own log still shows it.
    pub fn private(self, argument: impl AsRef<OsStr>) -> Self {
        self.push(Vec::new(), Some(argument.as_ref().as_bytes().to_vec()))
    }

    /// Adds `NAME=value`, of which the value is [private](Self::private).
    pub fn assignment(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let public = [name.as_ref().as_bytes(), b"="].concat();
        self.push(public, Some(value.as_ref().as_bytes().to_vec()))
    }

    /// Adds text where tmux expands formats (`-c`, `-s`, `-n`), so that it stays text.
    pub fn literal(self, text: impl AsRef<OsStr>) -> Self {
        // Plain doubling is wrong before `[` from 3.2 on; an empty format keeps the two apart.
        let pieces: Vec<_> = text.as_ref().as_bytes().split(|&byte| byte == b'#').collect();
        self.push(pieces.join(&b"###{l:}"[..]), None)
    }

    /// Adds `-t TARGET`. Use an id or `=name:`, since tmux matches a bare name by prefix.
    pub fn target(self, target: impl Display) -> Self {
        self.word("-t").arg(target.to_string())
    }

    /// Runs `next` straight after this, with nothing in between, unless this fails.
    pub fn then(mut self, next: Self) -> Self {
        self.parts.push(Part::Separator);
        self.parts.extend(next.parts);
        self.public_reply &= next.public_reply;
        self.nests |= next.nests;
        self
    }

    /// Lets recordings keep the reply. By default they do not, as it may hold a pane's text.
    pub fn public_reply(mut self) -> Self {
        self.public_reply = true;
        self
    }

    /// [`Self::paste_on`] for a server before tmux 3.7. A later one spells out the text's control
    /// characters.
    pub fn paste(buffer: &str, pane: PaneId, bracketed: bool) -> Self {
        Self::paste_on(&Version::parse("3.6"), buffer, pane, bracketed)
    }

    /// Pastes a buffer into a pane, unchanged, and deletes it.
    ///
    /// Before tmux 3.4 a paste into a dead pane kills the server, so tmux itself checks first, and
    /// discards the buffer without an error if the pane is dead or gone. tmux brackets a paste only
    /// if the program asked for that, and never while the pane is in copy mode.
    pub fn paste_on(version: &Version, buffer: &str, pane: PaneId, bracketed: bool) -> Self {
        let mut paste = Self::new("paste-buffer").word(if bracketed { "-drp" } else { "-dr" });
        if version.escapes_pastes() {
            paste = paste.word("-S");
        }
        let paste = paste.word("-b").arg(buffer).target(pane);
        let discard = Self::new("delete-buffer").word("-b").arg(buffer);
        // Where the pane has gone, `if-shell` expands its format for some other one.
        let alive = format!("#{{==:#{{pane_id}} #{{pane_dead}},{pane} 0}}");
        let guarded = Self::new("if-shell").word("-F").target(pane).arg(alive);
        guarded.arg(paste.render(true)).arg(discard.render(true))
    }

    fn push(mut self, public: Vec<u8>, private: Option<Vec<u8>>) -> Self {
        self.parts.push(Part::Argument { public, private });
        self
    }

    /// How many blocks answer this when nothing fails, or `None` where only tmux knows.
    pub(super) fn blocks(&self) -> Option<usize> {
        let separators = self.parts.iter().filter(|part| matches!(part, Part::Separator));
        (!self.nests).then(|| separators.count() + 1)
    }

    /// What a recording may keep of the reply.
    pub(super) fn disclosure(&self) -> Disclosure {
        let is_private = |part: &Part| matches!(part, Part::Argument { private: Some(_), .. });
        Disclosure { output: self.public_reply, error: !self.parts.iter().any(is_private) }
    }

    /// The line that goes down a control connection, without its newline.
    pub(super) fn to_line(&self) -> Result<String, Error> {
        let line = self.render(true);
        // Backslashes are escaped too, so this can only be a NUL.
        if line.contains("\\000") { Err(Error::Nul) } else { Ok(line) }
    }

    /// The arguments of a plain `tmux` call.
    pub(super) fn to_argv(&self) -> Result<Vec<OsString>, Error> {
        let word = |part: &Part| {
            let mut bytes = match part {
                Part::Separator => return Ok(";".into()),
                Part::Word(word) => word.as_bytes().to_vec(),
                Part::Argument { public, private } => {
                    [public, private.as_deref().unwrap_or_default()].concat()
                }
            };
            if bytes.contains(&0) {
                return Err(Error::Nul);
            }
            // On a command line, a final semicolon ends the command unless it is escaped.
            if bytes.pop_if(|last| *last == b';').is_some() {
                bytes.extend_from_slice(b"\\;");
            }
            Ok(OsString::from_vec(bytes))
        };
        self.parts.iter().map(word).collect()
    }

    fn render(&self, reveal: bool) -> String {
        let mut line = String::new();
        for part in &self.parts {
            match part {
                Part::Separator => line.push(';'),
                Part::Word(word) if is_bare(word) => line.push_str(word),
                Part::Word(word) => quote(&mut line, word.as_bytes(), None, reveal),
                Part::Argument { public, private } => {
                    quote(&mut line, public, private.as_deref(), reveal);
                }
            }
            line.push(' ');
        }
        line.pop();
        line
    }
}

fn is_bare(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The one quoting that every tmux reads back exactly: double quotes, and octal for all else.
fn quote(line: &mut String, public: &[u8], private: Option<&[u8]>, reveal: bool) {
    line.push('"');
    let revealed = private.filter(|_| reveal).unwrap_or_default();
    for &byte in public.iter().chain(revealed) {
        if byte.is_ascii_alphanumeric() || b"_-./=:,@+ ".contains(&byte) {
            line.push(byte.into());
        } else {
            let _ = write!(line, "\\{byte:03o}");
        }
    }
    if private.is_some() && !reveal {
        line.push_str(PRIVATE);
    }
    line.push('"');
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
