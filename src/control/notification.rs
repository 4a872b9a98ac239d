//! The grammar of the lines that tmux sends unasked.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_till, take_until},
    character::complete::{char, u32, u64},
    combinator::{all_consuming, eof, opt, rest, success},
    sequence::preceded,
};
use serde::{Serialize, Serializer};

use super::{PaneId, SessionId, WindowId};

/// Something that happened in the server.
///
/// Treat these as hints and list again: tmux omits some, and a newline in a name can forge one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "notification", rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant and field is named as in tmux(1)")]
pub enum Notification {
    /// What a pane printed, unescaped. It may end in the middle of a character.
    Output {
        pane: PaneId,
        #[serde(serialize_with = "as_text")]
        data: Vec<u8>,
    },
    ExtendedOutput {
        pane: PaneId,
        age: u64,
        #[serde(serialize_with = "as_text")]
        data: Vec<u8>,
    },
    /// Only the end of the stream proves that the client has gone.
    Exit {
        reason: Option<String>,
    },
    SessionsChanged,
    SessionChanged {
        session: SessionId,
        name: String,
    },
    SessionRenamed {
        session: SessionId,
        name: String,
    },
    SessionWindowChanged {
        session: SessionId,
        window: WindowId,
    },
    ClientSessionChanged {
        client: String,
        session: SessionId,
        name: String,
    },
    ClientDetached {
        client: String,
    },
    WindowAdd {
        window: WindowId,
    },
    WindowClose {
        window: WindowId,
    },
    WindowRenamed {
        window: WindowId,
        name: String,
    },
    UnlinkedWindowAdd {
        window: WindowId,
    },
    UnlinkedWindowClose {
        window: WindowId,
    },
    UnlinkedWindowRenamed {
        window: WindowId,
        name: String,
    },
    WindowPaneChanged {
        window: WindowId,
        pane: PaneId,
    },
    PaneModeChanged {
        pane: PaneId,
    },
    LayoutChange {
        window: WindowId,
        layout: String,
        visible: String,
        flags: String,
    },
    Pause {
        pane: PaneId,
    },
    Continue {
        pane: PaneId,
    },
    SubscriptionChanged {
        name: String,
        session: SessionId,
        window: Option<WindowId>,
        index: Option<u32>,
        pane: Option<PaneId>,
        value: String,
    },
    ConfigError {
        text: String,
    },
    Message {
        text: String,
    },
    PasteBufferChanged {
        name: String,
    },
    PasteBufferDeleted {
        name: String,
    },
    /// A line that begins with `%` and fits no known grammar, whole.
    Unknown {
        line: String,
    },
}

type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

impl Notification {
    /// Reads one line, without its line end. What is not understood becomes [`Self::Unknown`].
    pub fn parse(line: &[u8]) -> Self {
        match all_consuming(known).parse(line) {
            Ok((_, notification)) => notification,
            Err(_) => Self::Unknown { line: text(line) },
        }
    }
}

fn known(line: &[u8]) -> Parsed<'_, Notification> {
    use Notification::*;
    let (input, keyword) = preceded(char('%'), take_till(|byte| byte == b' ')).parse(line)?;
    // Gives each grammar one line: the fields in order, then the variant that holds them.
    macro_rules! fields {
        ($variant:ident { $($field:ident: $parser:expr),* }) => {
            ($($parser,)*).map(|($($field,)*)| $variant { $($field),* }).parse(input)
        };
    }
    match keyword {
        b"output" => fields!(Output { pane: pane, data: preceded(char(' '), rest).map(unescape) }),
        b"extended-output" => fields!(ExtendedOutput {
            pane: pane,
            age: preceded(char(' '), u64),
            data: after_colon.map(unescape)
        }),
        b"exit" => fields!(Exit { reason: opt(tail) }),
        b"sessions-changed" => success(SessionsChanged).parse(input),
        b"session-changed" => fields!(SessionChanged { session: session, name: tail }),
        b"session-renamed" => fields!(SessionRenamed { session: session, name: tail }),
        b"session-window-changed" => {
            fields!(SessionWindowChanged { session: session, window: window })
        }
        b"client-session-changed" => {
            fields!(ClientSessionChanged { client: word, session: session, name: tail })
        }
        b"client-detached" => fields!(ClientDetached { client: tail }),
        b"window-add" => fields!(WindowAdd { window: window }),
        b"window-close" => fields!(WindowClose { window: window }),
        b"window-renamed" => fields!(WindowRenamed { window: window, name: tail }),
        b"unlinked-window-add" => fields!(UnlinkedWindowAdd { window: window }),
        b"unlinked-window-close" => fields!(UnlinkedWindowClose { window: window }),
        b"unlinked-window-renamed" => fields!(UnlinkedWindowRenamed { window: window, name: tail }),
        b"window-pane-changed" => fields!(WindowPaneChanged { window: window, pane: pane }),
        b"pane-mode-changed" => fields!(PaneModeChanged { pane: pane }),
        b"layout-change" => fields!(LayoutChange {
            window: window,
            layout: word,
            visible: word,
            flags: alt((tail, eof.map(text)))
        }),
        b"pause" => fields!(Pause { pane: pane }),
        b"continue" => fields!(Continue { pane: pane }),
        b"subscription-changed" => fields!(SubscriptionChanged {
            name: word,
            session: session,
            window: or_dash(window),
            index: or_dash(preceded(char(' '), u32)),
            pane: or_dash(pane),
            value: after_colon.map(text)
        }),
        b"config-error" => fields!(ConfigError { text: tail }),
        b"message" => fields!(Message { text: tail }),
        b"paste-buffer-changed" => fields!(PasteBufferChanged { name: tail }),
        b"paste-buffer-deleted" => fields!(PasteBufferDeleted { name: tail }),
        _ => Err(nom::Err::Error(())),
    }
}

fn pane(input: &[u8]) -> Parsed<'_, PaneId> {
    preceded(tag(" %"), u32).map(PaneId).parse(input)
}

fn window(input: &[u8]) -> Parsed<'_, WindowId> {
    preceded(tag(" @"), u32).map(WindowId).parse(input)
}

fn session(input: &[u8]) -> Parsed<'_, SessionId> {
    preceded(tag(" $"), u32).map(SessionId).parse(input)
}

fn word(input: &[u8]) -> Parsed<'_, String> {
    preceded(char(' '), take_till(|byte| byte == b' ')).map(text).parse(input)
}

/// A name runs to the end of the line, and may hold spaces.
fn tail(input: &[u8]) -> Parsed<'_, String> {
    preceded(char(' '), rest).map(text).parse(input)
}

/// tmux reserves the right to add fields before the colon.
fn after_colon(input: &[u8]) -> Parsed<'_, &[u8]> {
    preceded((take_until(" : "), tag(" : ")), rest).parse(input)
}

fn or_dash<'a, T>(
    field: impl Parser<&'a [u8], Output = T, Error = ()>,
) -> impl Parser<&'a [u8], Output = Option<T>, Error = ()> {
    alt((field.map(Some), tag(" -").map(|_| None)))
}

/// Undoes `\ooo`. A backslash that begins no such escape is kept.
fn unescape(escaped: &[u8]) -> Vec<u8> {
    let mut data = Vec::with_capacity(escaped.len());
    let mut copied = 0;
    for at in memchr::memchr_iter(b'\\', escaped) {
        if let [_, a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] = escaped[at..] {
            data.extend_from_slice(&escaped[copied..at]);
            data.push((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'));
            copied = at + 4;
        }
    }
    data.extend_from_slice(&escaped[copied..]);
    data
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
