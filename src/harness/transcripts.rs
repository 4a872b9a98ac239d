//! Which conversation an agent is on, as far as the files that its table names can tell.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use glob::Pattern;

use super::{
    Agent, Doubt, Known, Spec,
    backwards::{TAIL, WHOLE, lines_backwards},
    is_conversation_id,
    patterns::{matching, with_id},
    spec::ID,
    terms::PidFile,
};
use crate::process::Process;

fn is_written_since(file: &Path, process: Process) -> bool {
    file.metadata().and_then(|file| file.modified()).is_ok_and(|time| time >= process.started_at())
}

impl Spec {
    /// A file can outlive an earlier process with that pid, so it must have been written since
    /// this one began.
    pub(super) fn read_pid_file(&self, agent: &Agent) -> Option<PidFile> {
        let patterns = self.globs(&self.id_file, agent);
        let of = |process: &Process| {
            let pid = process.pid.to_string();
            let files = patterns.iter().flat_map(|it| matching(&it.replace("{pid}", &pid)));
            let (line, path) =
                files.filter(|file| is_written_since(file, *process)).find_map(|file| {
                    Some((lines_backwards(&file, &self.id_label, WHOLE).next()?, file))
                })?;
            let line = String::from_utf8_lossy(&line);
            let mut words = line.rsplit_once(&self.id_label)?.1.split([' ', '"', ':', ',']);
            let id = words.find(|word| !word.is_empty()).filter(|id| is_conversation_id(id))?;
            Some(PidFile { path, conversation: Some(id.into()), version: None, is_proof: false })
        };
        agent.processes.iter().rev().find_map(of)
    }

    pub(super) fn transcripts(&self, id: &str, agent: &Agent) -> Vec<PathBuf> {
        let patterns = self.globs(&self.transcript, agent);
        patterns.iter().flat_map(|pattern| matching(&with_id(pattern, id))).collect()
    }

    pub(super) fn find_conversation(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        let filed = self.read_pid_file(agent).and_then(|file| file.conversation);
        match (filed.or_else(|| self.open_conversation(agent)), known.id()) {
            (Some(id), _) => Ok(id),
            // It would have said so, unless its log is turned off or the like.
            (None, None) if !self.id_file.is_empty() || self.ask.is_some() => Err(Doubt::Unsure),
            (None, None) => Err(Doubt::NoConversation),
            (None, Some(id)) if self.may_have_moved_on(agent, id, recorded) => Err(Doubt::Unsure),
            (None, Some(id)) => Ok(id.to_owned()),
        }
    }

    pub(super) fn check_transcript(&self, id: &str, next: &Agent) -> Result<(), Doubt> {
        let is_whole = |file: &PathBuf| {
            let first =
                || BufReader::new(File::open(file).ok()?.take(1 << 20)).lines().next()?.ok();
            let mark = &self.first_line;
            mark.is_empty() || first().is_some_and(|line| line.contains(&with_id(mark, id)))
        };
        let mut files = self.transcripts(id, next);
        files.retain(|file| {
            self.exchange.is_empty()
                || lines_backwards(file, &self.exchange, WHOLE).next().is_some()
        });
        match () {
            () if self.transcript.is_empty() || files.iter().any(is_whole) => Ok(()),
            () if files.is_empty() => Err(Doubt::NoTranscript(id.to_owned())),
            () => Err(Doubt::Damaged(id.to_owned())),
        }
    }

    /// Whether a resumed agent has read its history in. Some show their prompt before that.
    pub fn has_loaded(&self, agent: &Agent, id: &str) -> bool {
        let is_loaded = |file: &PathBuf| {
            agent.processes.first().is_some_and(|process| is_written_since(file, *process))
                && lines_backwards(file, "", TAIL)
                    .take(8)
                    .any(|line| String::from_utf8_lossy(&line).contains(&self.loaded))
        };
        self.loaded.is_empty() || self.transcripts(id, agent).iter().any(is_loaded)
    }

    /// The id of the one transcript that the agent holds open.
    fn open_conversation(&self, agent: &Agent) -> Option<String> {
        let patterns = self.globs(&self.transcript, agent);
        let id_in = |file: &Path, pattern: &String| {
            let (depth, part) =
                pattern.split('/').enumerate().find(|(_, part)| part.contains(ID))?;
            let (before, after) = part.split_once(ID)?;
            let id =
                file.to_str()?.split('/').nth(depth)?.strip_prefix(before)?.strip_suffix(after)?;
            let pattern = Pattern::new(&with_id(pattern, id)).ok()?;
            (is_conversation_id(id) && file.ancestors().any(|path| pattern.matches_path(path)))
                .then(|| id.to_owned())
        };
        let files = agent.processes.iter().flat_map(|process| process.open_files());
        let mut ids: Vec<_> = files
            .filter_map(|file| patterns.iter().find_map(|pattern| id_in(&file, pattern)))
            .collect();
        ids.dedup();
        ids.pop().filter(|_| ids.is_empty())
    }

    /// Whether a transcript appeared beside that of `id` since the agent started, and no other
    /// process claims it. `/clear` leaves no other trace.
    pub(super) fn may_have_moved_on(
        &self,
        agent: &Agent,
        id: &str,
        recorded: &HashSet<String>,
    ) -> bool {
        let Some(started) = agent.processes.first().map(|process| process.started_at()) else {
            return false;
        };
        let is_later = |path: &PathBuf| {
            path.metadata()
                .and_then(|file| file.created().or(file.modified()))
                .is_ok_and(|born| born >= started)
        };
        self.globs(&self.transcript, agent).iter().any(|pattern| {
            let parts: Vec<_> = pattern.split('/').collect();
            let depth = parts.iter().position(|part| part.contains("{id")).unwrap_or_default();
            let Some(own) = matching(&with_id(pattern, id)).next() else { return false };
            let folder: PathBuf = own.components().take(depth).collect();
            let beside = format!(
                "{}/{}",
                Pattern::escape(&folder.to_string_lossy()),
                parts[depth..].join("/")
            );
            let is_claimed = |path: &PathBuf| {
                let names = |id: &str| {
                    Pattern::new(&with_id(&beside, id))
                        .is_ok_and(|pattern| pattern.matches_path(path))
                };
                let lines =
                    agent.table.invocations().filter_map(|other| self.recognise(&other.argv));
                names(id)
                    || recorded.iter().any(|id| names(id))
                    || lines
                        .filter_map(|line| self.named_conversation(&self.flags.parse(&line.args)))
                        .any(|id| names(&id))
            };
            matching(&with_id(&beside, "*").replace("**", "*"))
                .filter(is_later)
                .any(|path| !is_claimed(&path))
        })
    }
}
