//! The one definition of what an agent is doing.

use std::{
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{Located, Running};
use crate::{
    argv::CommandLine,
    harness::{Harness, Refusal, Shown, Sign},
    model::{Activity, Readiness, Work},
    process::{Stat, Table, Terminal, seconds_from},
    tmux::Pane,
};

/// For how long after a key was pressed in a pane somebody counts as writing there.
pub const TYPING_SECONDS: u64 = 2;
/// For how long the pane of an agent that gives no other sign must be still.
const STILL_SECONDS: u64 = 5;

impl Located {
    /// The pane's screen counts if it has been read.
    pub fn work(&self) -> Work {
        let (Some(_), Some(pane)) = (self.running(), self.pane()) else { return Work::default() };
        let mut work = Work::default();
        if let Some(((running, _), (agent, harness))) = self.agent().zip(self.as_agent()) {
            let sign = harness.sign(&agent, &|| self.conversation()?.ok());
            work = work_shown(harness, sign, pane);
            // Doubt is no yes: any program that works keeps printing.
            work.turn |= pane.screen.get().is_some()
                && !work.is_legible
                && sign == Sign::Unknown
                && !is_still(pane);
            let spared = running
                .daemon
                .iter()
                .flat_map(|daemon| daemon.companions.iter().chain([&daemon.process]));
            work.task |= !(harness.tells_of_tasks && sign.is_announced())
                && agent.table.has_detached(&running.main, &Vec::from_iter(spared.copied()));
            work.is_limited = sign != Sign::Busy && self.last_refusal().is_some();
            work.timer = work.is_limited
                && pane.screen.get().is_some_and(|screen| harness.awaits_limit(screen));
            work.draft |= has_editor(running, harness, agent.table);
        }
        work.draft |= seconds_from(pane.last_key) <= TYPING_SECONDS;
        work
    }

    /// The usage limit that it is stopped at.
    pub fn limit(&self) -> Option<Refusal> {
        self.last_refusal().filter(|_| self.work().is_limited)
    }

    /// The usage limit that ended its last turn, if one did.
    fn last_refusal(&self) -> Option<Refusal> {
        let (agent, harness) = self.as_agent()?;
        harness.limit_of(&agent, &|| self.conversation()?.ok())
    }

    /// For how long it has had nothing in hand. `None` unless it is a running agent.
    pub fn idle_time(&self) -> Option<Duration> {
        self.agent()
            .filter(|_| matches!(self.work().activity(), Activity::Idle | Activity::Unknown))?;
        self.rest(self.last_conversation().as_deref())
    }

    /// The time since its start, its last turn and the last key in its pane, whichever is least.
    pub fn rest(&self, conversation: Option<&str>) -> Option<Duration> {
        let (running, pane) = self.running().zip(self.pane())?;
        let transcript = self
            .as_agent()
            .zip(conversation)
            .and_then(|((agent, harness), id)| harness.transcript(id, &agent));
        // With no transcript to go by, a turn is whatever it prints.
        let turn =
            transcript.as_ref().unwrap_or(&pane.terminal).metadata().and_then(|it| it.modified());
        let read_key = pane.terminal.metadata().and_then(|terminal| terminal.accessed());
        let shown_key = UNIX_EPOCH + Duration::from_secs(pane.last_key.unsigned_abs());
        let last = turn.into_iter().chain(read_key).fold(shown_key, SystemTime::max);
        Some(last.elapsed().unwrap_or_default().min(running.main.process.age()))
    }
}

/// What an agent's own signs and its screen say together. A screen that is not understood adds
/// nothing, so that a new release of an agent leaves the signs to decide.
pub fn work_shown(harness: &Harness, sign: Sign, pane: &Pane) -> Work {
    let shown = pane.screen.get().map_or(Shown::Unknown, |screen| harness.read_screen(screen));
    // Until a new process takes the terminal, its predecessor's prompt may still be on the screen.
    let is_left_over = matches!(shown, Shown::EmptyPrompt | Shown::Working)
        && harness.screen.is_boxed()
        && Terminal::is_in_line_mode(&pane.terminal);
    let readiness = match (sign, shown) {
        _ if is_left_over => Readiness::NotYet,
        (Sign::NotReady | Sign::Unseen, _) | (_, Shown::Starting) => Readiness::NotYet,
        (Sign::Unknown, Shown::Unknown) => Readiness::Unknown,
        _ => Readiness::Ready,
    };
    Work {
        question: matches!(sign, Sign::Asking | Sign::Dialog) || shown == Shown::Dialog,
        turn: matches!(sign, Sign::Busy | Sign::Asking) || shown == Shown::Working,
        // On the last line, the message of a turn stays behind the prompt's mark.
        draft: matches!(shown, Shown::Draft | Shown::NoPrompt)
            && !(sign == Sign::Busy && Terminal::is_in_line_mode(&pane.terminal)),
        task: sign == Sign::Background || shown == Shown::Background,
        readiness,
        is_legible: !matches!(shown, Shown::Unknown | Shown::Starting),
        ..Work::default()
    }
}

/// An editor is a child that was given the agent's draft, or that has the terminal and was given
/// any file. An MCP server has neither: it talks through pipes.
fn has_editor(running: &Running, harness: &Harness, table: &Table) -> bool {
    let is_editor = |child: &Stat| {
        let argv = child.process.argv();
        // A script that an interpreter runs is the program, and no argument.
        let arguments = &argv[CommandLine::of_unknown(&argv).head.len()..];
        let Some(file) = arguments.last().map(Path::new) else { return false };
        let is_agents_own = || running.main.process.argv().iter().any(|word| word == file);
        harness.is_draft(file)
            || (file.is_absolute()
                && child.process.talks_to(&running.terminal)
                && !file.is_dir()
                && !is_agents_own())
    };
    let family = table.family(running.main.pid());
    family.into_iter().filter(|stat| !running.processes.contains(&stat.process)).any(is_editor)
}

/// A window's time moves with any of its panes, and a terminal's is up to 8 s behind.
fn is_still(pane: &Pane) -> bool {
    let printed = pane.terminal.metadata().and_then(|terminal| terminal.modified());
    seconds_from(pane.activity) > STILL_SECONDS
        || printed
            .is_ok_and(|time| time.elapsed().unwrap_or_default().as_secs() >= STILL_SECONDS + 8)
}
