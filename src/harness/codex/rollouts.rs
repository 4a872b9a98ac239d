//! Codex's transcripts: `sessions/Y/M/D/rollout-<time>-<id>.jsonl`.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs::{
        File, {self},
    },
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    rc::Rc,
    time::{Instant, SystemTime},
};

use serde_json::Value;

use crate::harness::{
    backwards::{TAIL, WHOLE, records_backwards},
    files::time_in,
    is_conversation_id,
};

/// How the-loop marks the first message of a conversation that it began.
const MARKER: &str = "[the-loop conversation: ";

pub struct Rollout {
    pub path: PathBuf,
    pub modified: SystemTime,
    meta: OnceCell<Option<Meta>>,
}

/// What the first line says.
pub struct Meta {
    pub id: String,
    pub cwd: PathBuf,
    pub began: SystemTime,
    pub forked_from: Option<String>,
    /// False for `codex exec`, subagents and side chats, which no pane is on.
    pub is_interactive: bool,
}

type Listing = Rc<Vec<Rollout>>;

/// Listings of Codex homes, each shared by the agents that are looked at in one go.
#[derive(Default)]
pub struct Rollouts(RefCell<HashMap<PathBuf, (Instant, Listing)>>);

impl Rollouts {
    pub fn under(&self, home: &Path) -> Listing {
        let mut listings = self.0.borrow_mut();
        listings.retain(|_, (expires, _)| *expires > Instant::now());
        let (_, listing) = listings.entry(home.to_owned()).or_insert_with(|| {
            let (began, mut found) = (Instant::now(), Vec::new());
            list(&home.join("sessions"), 3, &mut found);
            (began + began.elapsed() * 10, Rc::new(found))
        });
        Rc::clone(listing)
    }
}

fn list(folder: &Path, depth: usize, found: &mut Vec<Rollout>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with("rollout-") {
            let modified =
                entry.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
            found.push(Rollout { path: entry.path(), modified, meta: OnceCell::new() });
        } else if depth > 0 {
            list(&entry.path(), depth - 1, found);
        }
    }
}

impl Rollout {
    /// Goes by the file's name, which is all that a compressed one shows.
    pub fn is_named(&self, id: &str) -> bool {
        let name = self.path.to_string_lossy();
        let stem = name.trim_end_matches(".zst").strip_suffix(".jsonl");
        stem.and_then(|stem| stem.strip_suffix(id)).is_some_and(|before| before.ends_with('-'))
    }

    fn records(&self) -> impl Iterator<Item = Value> {
        let lines = File::open(&self.path)
            .into_iter()
            .flat_map(|file| BufReader::new(file.take(16 << 20)).lines());
        lines.map_while(Result::ok).map(|line| serde_json::from_str(&line).unwrap_or_default())
    }

    pub fn meta(&self) -> Option<&Meta> {
        let read = || {
            let payload = self.records().next()?.get_mut("payload")?.take();
            Some(Meta {
                id: payload["id"].as_str().filter(|id| is_conversation_id(id))?.to_owned(),
                cwd: payload["cwd"].as_str()?.into(),
                began: time_in(&payload["timestamp"]).unwrap_or(self.modified),
                forked_from: payload["forked_from_id"].as_str().map(String::from),
                is_interactive: !payload["source"].is_object()
                    && payload["source"] != "exec"
                    && payload["attached_thread"] != true,
            })
        };
        self.meta.get_or_init(read).as_ref()
    }

    /// the-loop's id for this conversation, if it began it.
    pub fn marker(&self) -> Option<String> {
        self.records().skip(1).take(64).find_map(|record| {
            let payload = &record["payload"];
            let is_users = payload["role"] == "user" || payload["type"] == "user_message";
            let text = is_users.then(|| payload.to_string())?;
            Some(text.rsplit_once(MARKER)?.1.split_once(']')?.0.to_owned())
        })
    }

    /// Its model and rights, as they were last chosen or else as of its last turn.
    pub fn settings(&self) -> Option<Value> {
        let of = |mut record: Value| match record["type"] == "turn_context" {
            true => Some(record["payload"].take()),
            false => Some(record["payload"].get_mut("thread_settings")?.take()),
        };
        records_backwards(&self.path, r#""model""#, WHOLE).find_map(of)
    }

    /// Whether a turn has begun and not ended, as far as the end of the file shows.
    pub fn is_mid_turn(&self) -> bool {
        let turn_state = |record: Value| match record["payload"]["type"].as_str()? {
            "task_started" => Some(true),
            "task_complete" | "turn_aborted" => Some(false),
            _ => None,
        };
        records_backwards(&self.path, "", TAIL / 4).find_map(turn_state).unwrap_or(false)
    }
}
