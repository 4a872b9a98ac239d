//! Every kind of agent, each a table and its hooks.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Deref,
    path::{Path, PathBuf},
    rc::Rc,
};

use glob::Pattern;

use super::{
    Agent, Bookmark, Choices, Daemon, Doubt, Known, Override, ReadOnce, Sign, Spec, Tie,
    claude::Claude,
    codex::Codex,
    hooks::Hooks,
    patterns::matching,
    screen::{Screen, Shown},
    terms::PidFile,
    version_of,
};
use crate::{
    argv::Arguments,
    process::{Invocation, Process, Terminal},
};

/// The harness of a program that simply runs again.
pub const COMMAND: &str = "command";
/// The one that examples name, and that the-loop means where it names none.
pub const DEFAULT: &str = "claude";
/// Any agent may use these, through `gh` if not by itself.
pub const GITHUB_TOKENS: [&str; 3] = ["GH_TOKEN", "GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN"];
const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

fn hooks_of(name: &str) -> Option<Box<dyn Hooks>> {
    match name {
        "claude" => Some(Box::<Claude>::default()),
        "codex" => Some(Box::<Codex>::default()),
        "gemini" => Some(Box::new(super::trails::Gemini)),
        "opencode" => Some(Box::new(super::trails::OpenCode)),
        "pi" => Some(Box::new(super::trails::Pi)),
        "aider" => Some(Box::new(super::aider::Aider)),
        _ => None,
    }
}

/// These lean on their hooks so much that a config cannot replace their tables.
pub fn is_built_in(name: &str) -> bool {
    [COMMAND, "claude", "codex"].contains(&name)
}

/// Every harness. [`COMMAND`] is the absence of one.
pub struct Harnesses(Vec<Rc<Harness>>);

impl Harnesses {
    pub fn new(configured: &BTreeMap<String, Spec>) -> Self {
        let parse = |table| toml::from_str(table).expect("the shipped tables are valid");
        let mut specs: BTreeMap<_, Spec> =
            SHIPPED.iter().map(|(name, table)| (*name, parse(table))).collect();
        specs.extend(configured.iter().map(|(name, spec)| (&**name, spec.clone())));
        let harness = |(name, spec): (&str, Spec)| {
            let hooks =
                hooks_of(name).filter(|_| !configured.contains_key(name)).unwrap_or(Box::new(()));
            Rc::new(Harness { spec: spec.completed(name), hooks })
        };
        let mut all: Vec<_> = specs.into_iter().map(harness).collect();
        all.sort_by_key(|harness| !is_built_in(&harness.name));
        Self(all)
    }

    pub fn get(&self, name: &str) -> Option<&Rc<Harness>> {
        self.0.iter().find(|harness| harness.name == name)
    }

    /// The variables that any of them takes a key or an address from.
    pub fn key_variables(&self) -> Vec<String> {
        let own = self.0.iter().flat_map(|harness| harness.keys.iter().chain(&harness.addresses));
        let names: BTreeSet<_> = own.map(String::as_str).chain(GITHUB_TOKENS).collect();
        names.into_iter().map(String::from).collect()
    }

    pub fn all(&self) -> &[Rc<Harness>] {
        &self.0
    }
}

pub struct Harness {
    spec: Spec,
    pub hooks: Box<dyn Hooks>,
}

impl Deref for Harness {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Harness {
    pub fn pid_file(&self, agent: &Agent) -> Option<PidFile> {
        self.hooks.pid_file(self, agent)
    }

    pub fn conversation(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        self.hooks.conversation(self, agent, known, recorded)
    }

    pub fn transcript(&self, id: &str, agent: &Agent) -> Option<PathBuf> {
        self.hooks.transcript(self, id, agent)
    }

    pub fn check_resumable(
        &self,
        id: &str,
        next: &Agent,
        old: Option<&Agent>,
    ) -> Result<(), Doubt> {
        self.hooks.check_resumable(self, id, next, old)
    }

    /// A process that says it is on this conversation.
    pub fn holder(&self, id: &str, next: &Agent) -> Option<Process> {
        let patterns = self.globs(&self.id_file, next);
        let mut files = patterns.iter().flat_map(|it| matching(&it.replace("{pid}", "[0-9]*")));
        files.find_map(|file| {
            let pid = file.file_stem()?.to_str()?.rsplit(|c: char| !c.is_ascii_digit()).next()?;
            let process = next.table.get(pid.parse().ok()?)?.process;
            (self.pid_file(&Agent { processes: &[process], ..*next })?.conversation? == id)
                .then_some(process)
        })
    }

    /// A file that changes when its conversation or activity does. It need not exist yet.
    pub fn witness(&self, agent: &Agent) -> Option<PathBuf> {
        let pid = agent.processes.last()?.pid.to_string();
        let pattern = self.witness.iter().chain(&self.id_file).next_back()?.replace("{pid}", &pid);
        self.pid_file(agent).map(|file| file.path).or_else(|| self.path(&pattern, agent))
    }

    pub fn choices_shown(&self, screen: &Screen) -> Choices {
        let text = self.hooks.around_prompt(self, screen).unwrap_or_default();
        self.keep.iter().filter_map(|keep| Some((keep.what.clone(), keep.shown(&text)?))).collect()
    }

    /// Brings the flags of a restart in line with what was chosen inside the agent. One that exits
    /// may write that down only then, so this is asked after the stop.
    pub fn carry_over(
        &self,
        kept: &mut Arguments,
        resumed: Option<&str>,
        shown: &Choices,
        next: &Agent,
    ) {
        for keep in &self.keep {
            let written = || keep.written(&self.transcript(resumed?, next)?, kept);
            if let Some(choice) = keep
                .is_needed(kept)
                .then(|| shown.get(&keep.what).cloned().or_else(written))
                .flatten()
            {
                keep.apply(&choice, &self.flags, kept);
            }
        }
        self.hooks.carry_over(self, kept, resumed, next);
    }

    /// The rights that a flag gives, and that no screen has confirmed, each with its safest choice.
    pub fn unseen_rights(&self, kept: &Arguments, shown: &Choices) -> Choices {
        let unseen =
            self.keep.iter().filter(|keep| keep.is_typed(kept) && !shown.contains_key(&keep.what));
        unseen.filter_map(|keep| Some((keep.what.clone(), keep.safest.clone()?))).collect()
    }

    /// Where the transcript ends now, if a later line could overtake one of these choices.
    pub fn bookmark(&self, shown: &Choices, id: &str, agent: &Agent) -> Option<Bookmark> {
        self.keep.iter().find(|keep| keep.is_also_written() && shown.contains_key(&keep.what))?;
        let length = self.transcript(id, agent)?.metadata().ok()?.len();
        Some(Bookmark { conversation: id.into(), length })
    }

    /// For an agent that was lost unobserved: drops the choices that it may have written down
    /// `since` they were shown.
    pub fn forget_written(&self, shown: &mut Choices, since: Option<&Bookmark>, agent: &Agent) {
        let since =
            since.and_then(|it| Some((self.transcript(&it.conversation, agent)?, it.length)));
        for keep in self.keep.iter().filter(|keep| keep.is_also_written()) {
            if since.as_ref().is_none_or(|(file, length)| keep.is_written_after(file, *length)) {
                shown.remove(&keep.what);
            }
        }
    }

    /// For an agent that was lost unobserved: it may have been given less since `shown` was noted.
    pub fn safest_rights(&self, kept: &Arguments, shown: &Choices) -> Choices {
        let given =
            self.keep.iter().filter(|keep| keep.is_typed(kept) || shown.contains_key(&keep.what));
        given.filter_map(|keep| Some((keep.what.clone(), keep.safest.clone()?))).collect()
    }

    /// The folder to start it in, where that is not the one that its first process is in.
    pub fn start_folder(&self, agent: &Agent) -> Option<PathBuf> {
        let moved = agent.arguments.find(&self.moves).and_then(|_| agent.processes.last()?.cwd());
        moved.or_else(|| self.hooks.start_folder(agent))
    }

    /// A file that it needs at its start, and that is not there for the `next` process.
    pub fn missing_file(&self, next: &Agent) -> Option<PathBuf> {
        let is_gone = |(flag, value): (&str, &Path)| {
            let text = value.to_string_lossy();
            let is_file = self.file_flags.iter().any(|it| it == flag)
                && text.contains(['/', '.'])
                && !text.contains('{');
            (value.starts_with("/dev/fd") || (is_file && !next.cwd.join(value).exists()))
                .then(|| value.to_owned())
        };
        next.arguments
            .flags
            .iter()
            .flat_map(|flag| flag.values().map(|value| (&*flag.name, value.as_ref())))
            .find_map(is_gone)
    }

    pub fn updates_itself(&self) -> bool {
        !self.updates.is_empty()
    }

    /// The files by which it runs another version than the one that is installed.
    pub fn updates(&self, agent: &Agent) -> Vec<PathBuf> {
        self.existing(&self.updates, agent)
    }

    /// Whether its own folder lies in memory that only it can see.
    pub fn is_home_in_memory(&self, agent: &Agent) -> bool {
        let (Some(home), Some(process)) = (self.home(agent), agent.processes.last()) else {
            return false;
        };
        process.has_private_tmpfs_at(&home)
    }

    pub fn home(&self, agent: &Agent) -> Option<PathBuf> {
        self.path(&self.home, agent).filter(|_| !self.home.is_empty())
    }

    pub fn sign(&self, agent: &Agent, conversation: &dyn Fn() -> Option<String>) -> Sign {
        let shows = |signs: &[String]| signs.iter().any(|sign| agent.title.contains(sign));
        let is_in_line_mode = |process: &Process| {
            Terminal::is_in_line_mode(format!("/proc/{}/fd/0", process.pid).as_ref())
        };
        if shows(&self.asking_title) {
            Sign::Asking
        } else if shows(&self.busy_title)
            || (self.busy_in_line_mode && agent.processes.first().is_some_and(is_in_line_mode))
        {
            Sign::Busy
        } else {
            self.hooks.sign(agent, conversation)
        }
    }

    pub fn read_screen(&self, screen: &Screen) -> Shown {
        self.hooks.read_screen(self, screen)
    }

    /// Whether this is the file in which it hands its prompt to an editor.
    pub fn is_draft(&self, file: &Path) -> bool {
        self.draft_files.iter().any(|it| Pattern::new(it).is_ok_and(|it| it.matches_path(file)))
    }

    pub fn tie(&self, agent: &Agent, is_open: &dyn Fn(&str) -> bool) -> Option<Tie> {
        let is_neighbour = |other: &Invocation| {
            other.cwd.as_deref() == Some(agent.cwd)
                && !agent.processes.contains(&other.process)
                && self.recognise(&other.argv).is_some()
        };
        let shares = self.one_per_folder && agent.table.invocations().any(is_neighbour);
        shares.then_some(Tie::SharedHistory).or_else(|| self.hooks.tie(agent, is_open))
    }

    pub fn daemon_of(&self, agent: &Agent) -> Option<Daemon> {
        agent.arguments.find(&self.daemon.without).is_none().then(|| self.hooks.daemon(agent))?
    }

    /// Whether a daemon keeps this conversation from an agent that would run without it.
    pub fn is_locked_by_daemon(&self, id: &str, next: &Agent) -> bool {
        let lock = self
            .path(&super::patterns::with_id(&self.daemon.lock, id), next)
            .and_then(|it| it.canonicalize().ok());
        lock.zip(self.hooks.daemon(next))
            .is_some_and(|(lock, daemon)| daemon.process.open_files().contains(&lock))
    }

    /// What to do about a daemon that runs an older version than its agent.
    pub fn advice(&self, agent: &Agent) -> Option<String> {
        let theirs = version_of(&self.daemon_of(agent)?.process.program()?.path)?;
        let ours = version_of(&agent.processes.last()?.program()?.path)?;
        let numbers = |version: &str| {
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>()
        };
        let (name, cure) = (&self.name, &self.daemon.update);
        (numbers(&theirs) < numbers(&ours))
            .then(|| format!("The {name} daemon runs {theirs}, and its agents {ours}; {cure}"))
    }

    pub fn overrides(&self, agent: &Agent) -> Vec<Override> {
        self.hooks.overrides(self, agent)
    }

    pub fn read_once(&self, agent: &Agent) -> Vec<ReadOnce> {
        self.settings_read(agent).into_iter().chain(self.hooks.read_once(agent)).collect()
    }
}
