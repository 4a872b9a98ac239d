//! Starting stand-in agents, and reading what became of them from their own log and `/proc`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::protocol::{self, Entry, Event, Habit, Start, Trial};
use super::{World, fingerprint, process, wait_for};

/// A conversation, as it was when a test set it up.
#[derive(Debug, Clone, Default)]
pub struct Agent {
    /// What `loop` calls it: a name or a ref.
    pub name: String,
    pub id: String,
    pub pane: String,
    /// Its first process.
    pub pid: u32,
}

/// A live process of an agent.
#[derive(Debug, Clone)]
pub struct Live {
    pub pid: u32,
    pub pane: String,
    pub start: Start,
}

impl Live {
    pub fn var(&self, name: &str) -> Option<String> {
        process::environ(self.pid).remove(name)
    }

    /// Whether these words stand side by side on its command line.
    pub fn has_args(&self, words: &[&str]) -> bool {
        self.start.args.windows(words.len()).any(|window| window == words)
    }
}

/// Parses each line of the log once, since a large fleet is polled often.
#[derive(Debug, Default)]
pub(super) struct LogReader {
    offset: u64,
    entries: Vec<Entry>,
}

impl LogReader {
    fn catch_up(&mut self, log: &Path) -> &[Entry] {
        let mut bytes = Vec::new();
        if let Ok(mut file) = File::open(log) {
            file.seek(SeekFrom::Start(self.offset)).unwrap();
            file.read_to_end(&mut bytes).unwrap();
        }
        for line in bytes.split_inclusive(|&byte| byte == b'\n').filter(|l| l.ends_with(b"\n")) {
            self.offset += line.len() as u64;
            self.entries.push(serde_json::from_slice(line).unwrap());
        }
        &self.entries
    }
}

impl World {
    /// Looks through everything that the stand-ins have logged.
    pub fn with_log<T>(&self, look: impl FnOnce(&[Entry]) -> T) -> T {
        look(self.log.lock().unwrap().catch_up(&self.home().join(protocol::LOG)))
    }

    /// What `pick` finds among the events of the agent's conversation.
    pub fn logged<T>(&self, agent: &Agent, pick: impl Fn(&Event) -> Option<T>) -> Vec<T> {
        self.with_log(|log| {
            let own = log.iter().filter(|entry| entry.conversation == agent.id);
            own.filter_map(|entry| pick(&entry.event)).collect()
        })
    }

    pub fn starts(&self, agent: &Agent) -> Vec<Start> {
        self.logged(agent, |event| match event {
            Event::Started(start) => Some(start.clone()),
            _ => None,
        })
    }

    pub fn inputs(&self, agent: &Agent) -> Vec<String> {
        self.logged(agent, |event| match event {
            Event::Input(text) => Some(text.clone()),
            _ => None,
        })
    }

    pub fn trials(&self) -> Vec<Trial> {
        self.read(self.home().join(protocol::TRIALS))
            .lines()
            .flat_map(serde_json::from_str)
            .collect()
    }

    /// Claude Code's transcript of the agent's conversation, under this folder of its own.
    #[track_caller]
    pub fn transcript_in(&self, folder: &str, agent: &Agent) -> PathBuf {
        self.find(&format!("{folder}/projects/*/{}.jsonl", agent.id)).pop().expect("a transcript")
    }

    #[track_caller]
    pub fn add_to_transcript(&self, agent: &Agent, records: &[serde_json::Value]) {
        let file = File::options().append(true).open(self.transcript_in("home/.claude", agent));
        let lines: String = records.iter().map(|record| record.to_string() + "\n").collect();
        file.unwrap().write_all(lines.as_bytes()).unwrap();
    }

    pub fn was_signalled(&self, agent: &Agent) -> bool {
        !self.logged(agent, |event| (*event == Event::Signalled).then_some(())).is_empty()
    }

    /// Sets the habits of the agent's later processes.
    pub fn set_habits(&self, agent: &Agent, habits: &[Habit]) {
        self.write_habits(&agent.id, habits);
    }

    /// Sets the habits of every process that starts later.
    pub fn set_common_habits(&self, habits: &[Habit]) {
        self.write_habits("all", habits);
    }

    fn write_habits(&self, file: &str, habits: &[Habit]) {
        let file = self.home().join(protocol::HABITS).join(file);
        self.write(file, serde_json::to_string(habits).unwrap());
    }

    /// Lets every [`Habit::HeldExit`] end.
    pub fn release_exits(&self) {
        self.write(self.home().join(protocol::RELEASE), "");
    }

    /// The processes on the agent's conversation that are ready or at a dialog, right now.
    pub fn copies(&self, agent: &Agent) -> Vec<Live> {
        self.with_log(|log| {
            let mut settled = BTreeMap::new();
            for entry in log {
                let up = matches!(entry.event, Event::Ready | Event::Dialog | Event::Input(_));
                if entry.conversation != agent.id || entry.event == Event::Exited {
                    settled.remove(&entry.pid);
                } else if up {
                    settled.insert(entry.pid, entry);
                }
            }
            let start_of = |pid| {
                log.iter().rev().find_map(|entry| match &entry.event {
                    Event::Started(start) if entry.pid == pid => Some(start.clone()),
                    _ => None,
                })
            };
            let live = |&Entry { pid, born, ref pane, .. }| {
                let lives = process::alive(pid) && process::start_ticks(pid) == Some(born);
                Some(Live { pid, pane: pane.clone(), start: start_of(pid).filter(|_| lives)? })
            };
            settled.into_values().filter_map(live).collect()
        })
    }

    /// Waits for the agent's process, which must be the only one on its conversation.
    #[track_caller]
    pub fn live(&self, agent: &Agent) -> Live {
        let some = || Some(self.copies(agent)).filter(|copies| !copies.is_empty());
        let mut copies = wait_for(&format!("a live process of {}", agent.name), some);
        assert_eq!(copies.len(), 1, "{} runs more than once", agent.name);
        copies.remove(0)
    }

    /// The agent's one process holds this `TOKEN`, and never ran beside an earlier one.
    #[track_caller]
    pub fn assert_holds(&self, agent: &Agent, token: &str) -> Live {
        let live = self.live(agent);
        assert_eq!(live.var("TOKEN").as_deref(), Some(token), "the token of {}", agent.name);
        assert!(!live.start.overlapped, "{} began before its last copy was gone", agent.name);
        live
    }

    /// Waits until a roll that runs elsewhere has brought the agent back on this `TOKEN`.
    #[track_caller]
    pub fn wait_until_holds(&self, agent: &Agent, token: &str) -> Live {
        let holds = |live: &Live| live.start.token == Some(fingerprint(token));
        wait_for(&format!("{} to hold {token}", agent.name), || {
            self.copies(agent).iter().any(holds)
        });
        self.assert_holds(agent, token)
    }

    pub fn is_untouched(&self, agent: &Agent) -> bool {
        process::alive(agent.pid) && !self.was_signalled(agent)
    }

    #[track_caller]
    pub fn assert_untouched(&self, agent: &Agent) {
        assert!(self.is_untouched(agent), "{} was stopped", agent.name);
    }

    /// Types a message at the agent, and waits until it has had its effect. Returns the agent on
    /// the conversation that it then has.
    #[track_caller]
    pub fn tell(&self, agent: &Agent, message: &str) -> Agent {
        let seen = self.with_log(<[Entry]>::len);
        self.type_line(&agent.pane, message);
        let entry = self.await_entry(seen, &agent.pane, &Event::Input(message.to_owned()));
        Agent { id: entry.conversation, ..agent.clone() }
    }

    #[track_caller]
    fn await_entry(&self, after: usize, pane: &str, event: &Event) -> Entry {
        let wanted = |entry: &&Entry| entry.pane == pane && entry.event == *event;
        wait_for(&format!("{event:?} in pane {pane}"), || {
            self.with_log(|log| log[after..].iter().find(wanted).cloned())
        })
    }

    /// Waits for the first agent to be ready in a pane.
    #[track_caller]
    pub fn agent_in(&self, name: &str, pane: &str) -> Agent {
        let Entry { pid, conversation: id, pane, .. } = self.await_entry(0, pane, &Event::Ready);
        Agent { name: name.to_owned(), id, pane, pid }
    }

    /// An agent typed into bash, in a new tmux session of that name.
    #[track_caller]
    pub fn by_hand(&self, name: &str, line: &str) -> Agent {
        self.by_hand_in(name, &self.work(), &["bash", "--norc", "-i"], line)
    }

    #[track_caller]
    pub fn by_hand_in(&self, name: &str, cwd: &Path, shell: &[&str], line: &str) -> Agent {
        let (pane, _) = self.open(name, cwd, shell);
        self.type_line(&pane, line);
        self.agent_in(name, &pane)
    }

    /// One more agent, typed into a shell that has had others.
    #[track_caller]
    pub fn type_agent(&self, pane: &str, line: &str) -> Agent {
        let seen = self.with_log(<[Entry]>::len);
        self.type_line(pane, line);
        let Entry { pid, conversation: id, pane, .. } = self.await_entry(seen, pane, &Event::Ready);
        Agent { name: pane.clone(), id, pane, pid }
    }

    /// An agent typed into bash, then adopted.
    #[track_caller]
    pub fn adopted(&self, name: &str, line: &str) -> Agent {
        let agent = self.by_hand(name, line);
        self.ok(&format!("adopt {} --name {name}", agent.pane));
        agent
    }

    /// An agent that `loop start NAME --cwd work ARGUMENTS` started.
    #[track_caller]
    pub fn started(&self, name: &str, arguments: &str) -> Agent {
        self.ok(&format!("start {name} --cwd {} {arguments}", self.work().display()));
        self.agent_in(name, &self.show(&format!("=loop-{name}:"), "#{pane_id}"))
    }

    /// The pid of the daemon that the stand-ins for Codex share.
    #[track_caller]
    pub fn codex_daemon(&self) -> u32 {
        let state = self.read("home/.codex/app-server-daemon/daemon.pid");
        let state: serde_json::Value = serde_json::from_str(&state).expect("a daemon was started");
        state["pid"].as_u64().unwrap().try_into().unwrap()
    }

    /// The process that tmux started in a pane or a session.
    #[track_caller]
    pub fn pane_pid(&self, target: &str) -> u32 {
        // The space keeps this from being the question that the lag holds back.
        self.show(target, " #{pane_pid}").trim().parse().expect("the pane exists")
    }
}
