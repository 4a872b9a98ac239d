//! A harness that is data: a `[harness.NAME]` table of the config, or one of those shipped.

mod patterns;
mod spec;

use std::{
    collections::HashSet,
    ffi::OsString,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use glob::Pattern;

use self::patterns::{ID, PROMPT, matching, rooted, with_id};
pub use self::spec::{Spec, shipped};
use super::{
    Agent, Arguments, Doubt, Flags, Harness, Known, Manners, Opening, Override, Question, Sign,
    Tie,
    backwards::{TAIL, WHOLE, lines_backwards},
    files::dotenv_overrides,
    is_conversation_id, read_json,
    screen::{Screen, Shown},
};
use crate::{
    env::{Environment, Secret},
    process::{Invocation, Process, Terminal},
};

pub struct Configured {
    name: String,
    spec: Spec,
    flags: Flags,
}

/// The flags of a template, each with whether it takes a value.
fn template_flags(template: &[String]) -> impl Iterator<Item = (String, bool)> {
    template.iter().enumerate().filter(|(_, word)| word.starts_with('-')).map(|(at, word)| {
        match word.split_once('=') {
            Some((name, _)) => (name.to_owned(), true),
            None => (word.clone(), template.get(at + 1).is_some_and(|next| !next.starts_with('-'))),
        }
    })
}

fn fill(template: &[String], placeholder: &str, value: &str) -> Vec<OsString> {
    template.iter().map(|word| word.replace(placeholder, value).into()).collect()
}

fn is_in_line_mode(agent: &Agent) -> bool {
    let input =
        agent.processes.first().map(|process| PathBuf::from(format!("/proc/{}/fd/0", process.pid)));
    input.is_some_and(|input| Terminal::is_in_line_mode(&input))
}

fn is_written_since(file: &Path, process: Process) -> bool {
    file.metadata().and_then(|file| file.modified()).is_ok_and(|time| time >= process.started_at())
}

impl Configured {
    pub fn new(name: String, mut spec: Spec) -> Self {
        if spec.programs.is_empty() {
            spec.programs.push(name.clone());
        }
        let mut flags = Flags {
            switches: spec.switches.clone(),
            values: spec.value_flags.clone(),
            optional: Vec::new(),
            lists: spec.list_flags.clone(),
            dropped: spec.drop.clone(),
            rights: spec.rights.clone(),
            batch: spec.batch.clone(),
            keeps_operands: spec.keeps_operands,
        };
        for (flag, takes_value) in [&spec.start, &spec.resume, &spec.prompt]
            .into_iter()
            .flat_map(|template| template_flags(template))
        {
            if takes_value { &mut flags.optional } else { &mut flags.switches }.push(flag.clone());
            flags.dropped.push(flag);
        }
        Self { name, spec, flags }
    }

    fn patterns(&self, env: &Environment, cwd: &Path) -> Vec<String> {
        rooted(&self.spec.transcript, env, cwd)
    }

    /// The id that a file of the process's own names last. The file can outlive an earlier process
    /// with that pid, so it must have been written since this one began.
    fn filed_conversation(&self, agent: &Agent) -> Option<String> {
        let patterns = rooted(&self.spec.id_file, agent.env, agent.cwd);
        let named_by = |process: &Process| {
            let files = patterns
                .iter()
                .flat_map(|pattern| matching(&pattern.replace("{pid}", &process.pid.to_string())));
            let line = files
                .filter(|file| is_written_since(file, *process))
                .find_map(|file| lines_backwards(&file, &self.spec.id_label, WHOLE).next())?;
            let line = String::from_utf8_lossy(&line);
            line.rsplit_once(&self.spec.id_label)?
                .1
                .split([' ', '"', ':', ','])
                .find(|word| !word.is_empty())
                .filter(|id| is_conversation_id(id))
                .map(String::from)
        };
        agent.processes.iter().rev().find_map(named_by)
    }

    fn transcripts(&self, id: &str, env: &Environment, cwd: &Path) -> Vec<PathBuf> {
        self.patterns(env, cwd).iter().flat_map(|pattern| matching(&with_id(pattern, id))).collect()
    }

    /// The id of the one transcript that the agent holds open.
    fn open_conversation(&self, agent: &Agent) -> Option<String> {
        let patterns = self.patterns(agent.env, agent.cwd);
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
    fn may_have_moved_on(&self, agent: &Agent, id: &str) -> bool {
        let Some(started) = agent.processes.first().map(|process| process.started_at()) else {
            return false;
        };
        let is_later = |path: &PathBuf| {
            path.metadata()
                .and_then(|file| file.created().or(file.modified()))
                .is_ok_and(|born| born >= started)
        };
        self.patterns(agent.env, agent.cwd).iter().any(|pattern| {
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
                let lines = agent
                    .table
                    .invocations()
                    .filter_map(|other| (self as &dyn Harness).recognise(&other.argv));
                names(id)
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

impl Harness for Configured {
    fn name(&self) -> &str {
        &self.name
    }

    fn programs(&self) -> &[String] {
        &self.spec.programs
    }

    fn flags(&self) -> &Flags {
        &self.flags
    }

    fn conversation(
        &self,
        agent: &Agent,
        known: Known,
        _: &HashSet<String>,
    ) -> Result<String, Doubt> {
        match (self.filed_conversation(agent).or_else(|| self.open_conversation(agent)), known) {
            (Some(id), _) => Ok(id),
            // It would have said so, unless its log is turned off or the like.
            (None, Known::Nothing) if !self.spec.id_file.is_empty() || self.spec.ask.is_some() => {
                Err(Doubt::Unsure)
            }
            (None, Known::Nothing) => Err(Doubt::NoConversation),
            (None, Known::Id(id) | Known::Registered(id)) if self.may_have_moved_on(agent, id) => {
                Err(Doubt::Unsure)
            }
            (None, Known::Id(id) | Known::Registered(id)) => Ok(id.to_owned()),
        }
    }

    fn check_resumable(
        &self,
        id: &str,
        cwd: &Path,
        env: &Environment,
        _: Option<&Agent>,
    ) -> Result<(), Doubt> {
        let is_whole = |file: &PathBuf| {
            let first =
                || BufReader::new(File::open(file).ok()?.take(1 << 20)).lines().next()?.ok();
            let mark = &self.spec.first_line;
            mark.is_empty() || first().is_some_and(|line| line.contains(&with_id(mark, id)))
        };
        let mut files = self.transcripts(id, env, cwd);
        files.retain(|file| {
            self.spec.exchange.is_empty()
                || lines_backwards(file, &self.spec.exchange, WHOLE).next().is_some()
        });
        match () {
            () if self.spec.transcript.is_empty() || files.iter().any(is_whole) => Ok(()),
            () if files.is_empty() => Err(Doubt::NoTranscript(id.to_owned())),
            () => Err(Doubt::Damaged(id.to_owned())),
        }
    }

    fn arguments(
        &self,
        kept: &Arguments,
        opening: &Opening,
        prompt: Option<&str>,
    ) -> Vec<OsString> {
        let choice = match opening {
            Opening::Resume(id) => fill(&self.spec.resume, ID, id),
            Opening::Fresh(Some(id)) => fill(&self.spec.start, ID, id),
            Opening::Fresh(None) if self.needs_ids() => Vec::new(),
            Opening::Fresh(None) => fill(&self.spec.resume, ID, ""),
        };
        let prompt = prompt.map(|prompt| fill(&self.spec.prompt, PROMPT, prompt));
        [choice, kept.flag_words(), prompt.unwrap_or_default()].concat()
    }

    fn named_conversation(&self, arguments: &Arguments) -> Option<String> {
        let named_by = |template: &[String]| {
            let at = template.iter().position(|word| word.contains(ID))?;
            let before = &template[at.saturating_sub(1)];
            match template[at].split_once('=') {
                Some((flag, _)) => arguments.value(&[flag]),
                None if before.starts_with('-') => arguments.value(&[before]),
                // The id follows a subcommand.
                None => arguments
                    .operands
                    .iter()
                    .skip_while(|word| *word != before.as_str())
                    .nth(1)
                    .map(|id| &**id),
            }
        };
        Some(
            named_by(&self.spec.resume)
                .or_else(|| named_by(&self.spec.start))?
                .to_str()?
                .to_owned(),
        )
    }

    fn assigns_ids(&self) -> bool {
        self.spec.start.iter().any(|word| word.contains(ID))
    }

    fn needs_ids(&self) -> bool {
        self.spec.resume.iter().any(|word| word.contains(ID))
    }

    fn sign(&self, agent: &Agent, _: &dyn Fn() -> Option<String>) -> Sign {
        let shows = |signs: &[String]| signs.iter().any(|sign| agent.title.contains(sign));
        if shows(&self.spec.asking_title) {
            Sign::Asking
        } else if shows(&self.spec.busy_title)
            || (self.spec.busy_in_line_mode && is_in_line_mode(agent))
        {
            Sign::Busy
        } else {
            Sign::Unknown
        }
    }

    fn read_screen(&self, screen: &Screen) -> Shown {
        self.spec.screen.read(screen)
    }

    fn question(&self) -> Option<&Question> {
        self.spec.ask.as_ref()
    }

    fn manners(&self) -> Manners {
        Manners {
            is_slow: true,
            has_boxed_prompt: self.spec.screen.is_boxed(),
            needs_pause: self.spec.submit_pause,
            takes_prompt_by_paste: self.spec.paste_prompt,
            hides_flags: self.spec.hides_flags,
            names_conversation: !self.spec.id_file.is_empty(),
        }
    }

    fn has_loaded(&self, agent: &Agent, id: &str) -> bool {
        let is_loaded = |file: &PathBuf| {
            agent.processes.first().is_some_and(|process| is_written_since(file, *process))
                && lines_backwards(file, "", TAIL)
                    .take(8)
                    .any(|line| String::from_utf8_lossy(&line).contains(&self.spec.loaded))
        };
        self.spec.loaded.is_empty()
            || self.transcripts(id, agent.env, agent.cwd).iter().any(is_loaded)
    }

    fn tie(&self, agent: &Agent) -> Option<Tie> {
        let is_neighbour = |other: &Invocation| {
            other.cwd.as_deref() == Some(agent.cwd)
                && !agent.processes.contains(&other.process)
                && (self as &dyn Harness).recognise(&other.argv).is_some()
        };
        (self.spec.one_per_folder && agent.table.invocations().any(is_neighbour))
            .then_some(Tie::SharedHistory)
    }

    fn overrides(&self, agent: &Agent) -> Vec<Override> {
        let files = |patterns: &[String]| {
            rooted(patterns, agent.env, agent.cwd)
                .into_iter()
                .flat_map(|pattern| matching(&pattern))
        };
        let mut all: Vec<_> = files(&self.spec.env_files).flat_map(dotenv_overrides).collect();
        for file in files(&self.spec.key_files) {
            let yaml = || serde_saphyr::from_str(&std::fs::read_to_string(&file).ok()?).ok();
            let keys = read_json(&file).or_else(yaml).unwrap_or_default();
            for (name, entry) in keys.as_object().into_iter().flatten() {
                // Either `"openai": {"key": …}` or `openai-api-key: …`.
                let stored = entry["key"]
                    .as_str()
                    .zip(Some(&**name))
                    .or(entry.as_str().zip(name.strip_suffix("-api-key")));
                all.extend(stored.map(|(key, provider)| Override {
                    name: format!("{}_API_KEY", provider.to_uppercase().replace('-', "_")),
                    value: Secret::new(key),
                    file: file.clone(),
                }));
            }
        }
        all
    }

    fn folder_variables(&self) -> Vec<String> {
        let pieces = self.spec.transcript.iter().flat_map(|pattern| pattern.split("${").skip(1));
        pieces.filter_map(|piece| piece.split([':', '}']).next()).map(String::from).collect()
    }
}
