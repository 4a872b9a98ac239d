use crate::failure::{Failure, Result};

pub const MAX_MESSAGE: usize = 1 << 20;

/// Text that cannot end its own paste, or act as a key.
pub struct Letter(pub(super) String);

impl Letter {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_MESSAGE {
            return Err(Failure::refusal(
                "the message is over 1 MiB",
                "put it in a file, and send the file's path",
            ));
        }
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let mut text = text.replace("\x1b[200~", "").replace("\x1b[201~", "");
        text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
        text.truncate(text.trim_end().len());
        if text.is_empty() {
            return Err(Failure::refusal(
                "the message is empty",
                "give some text, or - to read it from standard input",
            ));
        }
        Ok(Self(text))
    }
}
