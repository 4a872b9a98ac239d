//! A source that is one flat JSON object.
//!
//! serde_json reads each string and number. The object is walked here, because serde_json gives
//! neither a member's line nor a number's spelling, and its errors may quote the text.

use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Declared, Diagnostic, Reason, is_name};

/// Reads text whose lines end in `\n`.
pub fn read(text: &str) -> Result<Declared, Diagnostic> {
    let mut reader = Reader { rest: text, line: 1 };
    reader.object().map_err(|reason| reason.at(reader.line))
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl Reader<'_> {
    fn object(&mut self) -> Result<Declared, Reason> {
        let mut declared = Declared::default();
        self.take('{').ok_or(Reason::NotOneObject)?;
        if self.take('}').is_none() {
            self.member(&mut declared)?;
            while self.take(',').is_some() {
                self.member(&mut declared)?;
            }
            self.take('}').ok_or(Reason::BrokenJson)?;
        }
        if self.peek().is_some() { Err(Reason::NotOneObject) } else { Ok(declared) }
    }

    fn member(&mut self, declared: &mut Declared) -> Result<(), Reason> {
        self.peek().filter(|&c| c == '"').ok_or(Reason::BrokenJson)?;
        let (name, line) = (self.token::<String>()?, self.line);
        if !is_name(&name) {
            return Err(Reason::BadName);
        }
        self.take(':').ok_or(Reason::BrokenJson)?;
        let value = self.value()?;
        declared.declare(line, &name, &value, None)
    }

    fn value(&mut self) -> Result<String, Reason> {
        match self.peek() {
            Some('"') => self.token(),
            Some('{' | '[') => Err(Reason::Nested),
            _ => {
                let from = self.rest;
                self.token::<IgnoredAny>()?;
                match &from[..from.len() - self.rest.len()] {
                    "null" => Err(Reason::Null),
                    spelling => Ok(spelling.to_owned()),
                }
            }
        }
    }

    /// Takes a string, number or literal, none of which spans lines.
    fn token<T: DeserializeOwned>(&mut self) -> Result<T, Reason> {
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter();
        let token = stream.next().and_then(Result::ok).ok_or(Reason::BrokenJson)?;
        self.rest = &self.rest[stream.byte_offset()..];
        Ok(token)
    }

    fn take(&mut self, mark: char) -> Option<()> {
        self.peek()?;
        self.rest = self.rest.strip_prefix(mark)?;
        Some(())
    }

    /// Moves to the next token. If there is none it stays, so that an error names a line with text.
    fn peek(&mut self) -> Option<char> {
        let (at, next) = self.rest.char_indices().find(|(_, c)| !c.is_whitespace())?;
        self.line += self.rest[..at].matches('\n').count();
        self.rest = &self.rest[at..];
        Some(next)
    }
}
