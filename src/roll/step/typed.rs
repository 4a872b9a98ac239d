//! What a person types at an agent while it is down. It reaches the new prompt, and is never sent.

use std::time::Duration;

use anstyle_parse::{DefaultCharAccumulator, Parser, Perform};

use crate::{
    control::{Error, PaneId},
    model::{Activity, Note, Skip},
    observe::{Running, TYPED_VARIABLE, TYPING_SECONDS},
    plan::Step,
    process::{Terminal, seconds_from},
    roll::tools::Tools,
    tmux::{Catcher, Loaded, Tmux, spare_buffer},
};

#[derive(Default)]
pub struct Typed {
    catcher: Option<Catcher>,
    pub keys: Vec<u8>,
    /// Those that have been handed over.
    given: Vec<u8>,
}

struct Draft(String);

impl Perform for Draft {
    fn print(&mut self, c: char) {
        if c == '\x7f' {
            self.0.pop();
        } else {
            self.0.push(c);
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            0x08 | 0x7f => drop(self.0.pop()),
            0x03 | 0x15 => self.0.clear(),
            // A program that asked for no brackets would take a line's end for Enter.
            b'\r' | b'\n' | b'\t' => self.0.push(' '),
            _ => {}
        }
    }
}

/// Keys as the text that they make.
pub fn text_of(keys: &[u8]) -> String {
    let (mut parser, mut draft) = (Parser::<DefaultCharAccumulator>::new(), Draft(String::new()));
    keys.iter().for_each(|byte| parser.advance(&mut draft, *byte));
    draft.0
}

impl Typed {
    /// Begins to keep keys, if a person has this pane in front of them.
    pub async fn catch(&mut self, tools: &Tools<'_>, step: &Step<'_>) -> Result<(), Skip> {
        let faced = step
            .pane
            .as_ref()
            .filter(|pane| pane.last_key != 0 && step.seat.pane() == Some(pane.id));
        let Some(pane) =
            faced.filter(|_| self.catcher.is_none() && step.observed.session.harness.is_some())
        else {
            return Ok(());
        };
        let catcher = Catcher::take_over(tools.tmux, pane).await.map_err(super::mark::refused)?;
        let is_typing = seconds_from(self.catcher.insert(catcher).last_key) <= TYPING_SECONDS;
        if is_typing && step.work.is_some() && !tools.cx.options.now {
            Err(Skip::Busy(Activity::Drafting))
        } else {
            Ok(())
        }
    }

    /// Takes what was typed to wake a sleeper. Nothing may come between this and turning its pane's input off.
    pub async fn take_from(&mut self, placeholder: &Running) {
        let earlier = placeholder.env.as_ref().and_then(|env| env.get(TYPED_VARIABLE));
        self.keys.extend(earlier.iter().flat_map(|text| text.expose().as_encoded_bytes()));
        if let Ok(terminal) = Terminal::open(&placeholder.terminal) {
            // With a catcher in its place, no more can come.
            let lull = Duration::from_millis(if self.catcher.is_some() { 10 } else { 120 });
            self.keys.extend(terminal.take_input(lull).await);
        }
    }

    pub async fn gather(&mut self) {
        if let Some(catcher) = &self.catcher {
            self.keys.extend(catcher.keys().await);
        }
    }

    /// `prompt` is the pane, if it shows the agent's prompt. Anything else could take text for an answer.
    pub async fn hand_over(&mut self, tmux: &Tmux, prompt: Option<PaneId>) -> Option<Note> {
        self.gather().await;
        let catcher = self.catcher.take();
        let note = self.deliver(tmux, catcher.as_ref(), prompt).await.ok()?;
        if let Some(catcher) = catcher {
            catcher.close(tmux).await;
        }
        note
    }

    async fn deliver(
        &mut self,
        tmux: &Tmux,
        catcher: Option<&Catcher>,
        prompt: Option<PaneId>,
    ) -> Result<Option<Note>, Error> {
        if let Some(catcher) = catcher {
            let text = if prompt.is_some() { self.load(tmux).await? } else { None };
            catcher.give_back(tmux, text.as_ref()).await?;
            self.keys.extend(catcher.late_keys().await);
        }
        let Some(text) = self.load(tmux).await? else { return Ok(None) };
        if let Some(pane) = prompt
            && tmux.run(text.paste(pane)).await.is_ok()
        {
            return Ok(None);
        }
        let buffer = spare_buffer();
        text.keep_as(&buffer).await.map(|()| Some(Note::KeysSaved(buffer)))
    }

    /// For keys that went to an agent which then died.
    pub fn take_back(&mut self) {
        self.keys = std::mem::take(&mut self.given);
    }

    async fn load<'a>(&mut self, tmux: &'a Tmux) -> Result<Option<Loaded<'a>>, Error> {
        self.given.extend(&self.keys);
        match text_of(&std::mem::take(&mut self.keys)).as_bytes() {
            [] => Ok(None),
            text => Loaded::new(tmux, text).await.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_become_text_that_can_neither_submit_nor_move() {
        let keys = "gone\x15héllp\x7fo\r\x1b[A\x1b[200~two\nlines\x1b[201~\x1b[I";
        assert_eq!(super::text_of(keys.as_bytes()), "héllo two lines");
    }
}
