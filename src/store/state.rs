//! The state folder of one tmux socket.

use std::{
    ffi::OsStr,
    fs,
    io::{
        Write, {self},
    },
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::{
    KnownValue, Ledger,
    files::{append_private, create_private_folder},
    read_text,
    record::{Origin, Record, VERSION, is_name_character, is_session_name},
};
use crate::{
    env::Secret,
    failure::{Failure, Result},
    process::Process,
};

/// The file that says which machine a state folder belongs to.
const OWNER: &str = "machine";
const VALUES: &str = "values.json";

pub struct State {
    folder: PathBuf,
    /// A file beside the socket that names the folder, for runs that lack `XDG_STATE_HOME`.
    signpost: PathBuf,
    /// The root that was chosen, and the default one.
    roots: (Option<PathBuf>, PathBuf),
}

fn this_machine() -> String {
    Secret::new(crate::secrecy::machine()).fingerprint().to_string()
}

/// A socket's folder goes to the first machine that writes there; any other gets one of its own.
fn folder_under(root: &Path, socket: &Path) -> PathBuf {
    let first = root.join(slug(socket.file_name().unwrap_or_default(), socket.as_os_str()));
    match read_text(&first.join(OWNER)) {
        Ok(owner) if !["", &this_machine()].contains(&owner.trim()) => {
            first.with_added_extension(this_machine())
        }
        _ => first,
    }
}

/// Records name commands to run, so another user's signpost is not followed.
fn follow(signpost: &Path) -> Option<PathBuf> {
    signpost
        .symlink_metadata()
        .ok()
        .filter(|file| file.uid() == rustix::process::getuid().as_raw())?;
    Some(OsStr::from_bytes(&fs::read(signpost).ok()?).into())
}

/// A file name for any text: readable, and distinct by its hash.
fn slug(readable: &OsStr, whole: &OsStr) -> String {
    let readable = readable.to_string_lossy().replace(|c| !is_name_character(c), "-");
    format!("{readable:.80}.{}", Secret::new(whole).fingerprint())
}

fn write_signpost(signpost: &Path, folder: &Path) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(signpost.parent().unwrap_or(signpost))?;
    draft.write_all(folder.as_os_str().as_bytes())?;
    Ok(draft.persist(signpost).map(drop)?)
}

fn file_stem(name: &str) -> String {
    if is_session_name(name) { name.to_owned() } else { slug(name.as_ref(), name.as_ref()) }
}

fn quit_line(Process { boot, pid, start }: Process) -> String {
    format!("{boot}/{pid}/{start}")
}

fn later_version(record: &str) -> Option<u64> {
    let record: serde_json::Value = serde_json::from_str(record).ok()?;
    record["version"].as_u64().filter(|&version| version > VERSION.into())
}

fn replace(path: &Path, content: &impl serde::Serialize, is_precious: bool) -> io::Result<()> {
    // Writers hold the roll lock, so the draft needs no unique name, and a killed writer's is reused.
    let draft = path.with_extension("draft");
    let write = || {
        let mut file = append_private(&draft)?;
        if file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        file.write_all(&serde_json::to_vec_pretty(content)?)?;
        // File systems order a replacement before its rename, but not a new file's contents.
        if is_precious && !path.exists() {
            file.sync_data()?;
        }
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}

impl State {
    /// The folder that has this socket's records: under the `chosen` root, where an earlier run
    /// kept them, or under the `default` root. With none yet, the first of those roots.
    pub fn find(chosen: Option<&Path>, default: &Path, socket: &Path) -> Self {
        let signpost = socket.with_added_extension("loop-state");
        let roots = (chosen.map(PathBuf::from), default.to_owned());
        let (chosen, default) =
            (chosen.map(|root| folder_under(root, socket)), folder_under(default, socket));
        let has_records = |folder: &PathBuf| {
            fs::read_dir(folder.join("sessions")).is_ok_and(|mut records| records.next().is_some())
        };
        let candidates = [chosen.clone(), follow(&signpost), Some(default.clone())];
        let found = candidates.into_iter().flatten().find(has_records);
        Self { folder: found.or(chosen).unwrap_or(default), signpost, roots }
    }

    /// That of another socket.
    pub fn beside(&self, socket: &Path) -> Self {
        Self::find(self.roots.0.as_deref(), &self.roots.1, socket)
    }

    /// The state that holds this record.
    pub fn around(record: &Path) -> Self {
        let folder = record.ancestors().nth(2).unwrap_or(record).to_owned();
        Self {
            roots: (None, folder.parent().unwrap_or(&folder).into()),
            folder,
            signpost: PathBuf::new(),
        }
    }

    pub fn sessions(&self) -> PathBuf {
        self.folder.join("sessions")
    }

    pub fn events(&self) -> PathBuf {
        self.folder.join("events.jsonl")
    }

    pub fn record_path(&self, name: &str) -> PathBuf {
        self.sessions().join(file_stem(name) + ".json")
    }

    fn ledger_path(&self, name: &str) -> PathBuf {
        self.folder.join("delivered").join(file_stem(name))
    }

    /// A file that names the process of a session, once that is known to have been quit.
    fn quit_path(&self, name: &str) -> PathBuf {
        self.folder.join("quit").join(file_stem(name))
    }

    pub fn has_quit(&self, record: &Record) -> bool {
        let noted = |process| {
            read_text(&self.quit_path(&record.name)).is_ok_and(|it| it == quit_line(process))
        };
        record.process.is_some_and(noted)
    }

    /// Silent shell code, after which [`Self::has_quit`] holds.
    pub fn quit_script(&self, record: &Record) -> Option<String> {
        let paths = [self.record_path(&record.name), self.quit_path(&record.name)];
        create_private_folder(paths[1].parent()?).ok()?;
        let [stored, note] =
            paths.map(|path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned()));
        let line = quit_line(record.process?);
        Some(format!("exec 2>/dev/null; test -e {} && printf {line} >{}; exit 0", stored?, note?))
    }

    /// Every record in order of name, and a warning for each that cannot be read.
    pub fn records(&self) -> (Vec<Record>, Vec<String>) {
        let (mut records, mut warnings) = (Vec::new(), Vec::new());
        let entries = match fs::read_dir(self.sessions()) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return (records, warnings),
            Err(error) => {
                return (
                    records,
                    vec![format!(
                        "cannot read {}: {error}; check its permissions",
                        self.sessions().display()
                    )],
                );
            }
        };
        for path in entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some("json".as_ref()))
        {
            let is_in_place = |record: Record| {
                if path == self.record_path(&record.name) {
                    Ok(record)
                } else {
                    Err("is a copy of another; remove it".to_owned())
                }
            };
            match Self::read(&path).and_then(is_in_place) {
                Ok(record) => records.push(record),
                Err(cause) => warnings.push(format!("the record {} {cause}", path.display())),
            }
        }
        records.sort_by(|a, b| a.name.cmp(&b.name));
        (records, warnings)
    }

    /// The error continues a sentence that begins with the file's name.
    pub fn read(path: &Path) -> Result<Record, String> {
        let text = read_text(path)
            .map_err(|error| format!("cannot be read: {error}; check its permissions"))?;
        match serde_json::from_str::<Record>(&text) {
            Ok(record) if record.version == VERSION => Ok(record),
            _ => Err(match later_version(&text) {
                Some(version) => format!("has format version {version}; upgrade loop"),
                None => "is damaged; remove it, and adopt the agent's pane again".to_owned(),
            }),
        }
    }

    /// Replaces a record in one step, so that a reader sees the old one or the new.
    ///
    /// The rename waits for the disk, so it is done on another thread while the roll goes on.
    pub async fn save(&self, record: &Record) -> Result<()> {
        let (path, record) = (self.record_path(&record.name), record.without_secrets());
        let saved = tokio::task::spawn_blocking({
            let path = path.clone();
            move || replace(&path, &record, record.origin != Origin::Registered)
        });
        saved
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(|error| Failure::unwritable(&path, error))
    }

    /// The values that were seen on this server. The error names the file.
    pub fn known_values(&self) -> Result<Vec<KnownValue>, String> {
        let path = self.folder.join(VALUES);
        match read_text(&path).and_then(|text| Ok(serde_json::from_str(&text)?)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(|_| {
                format!(
                    "{} cannot be read, so earlier keys are not looked for; repair or remove it",
                    path.display()
                )
            }),
        }
    }

    pub fn save_known_values(&self, values: &[KnownValue]) -> Result<()> {
        let path = self.folder.join(VALUES);
        replace(&path, &values, true).map_err(|error| Failure::unwritable(&path, error))
    }

    /// The state of every other socket that there has been.
    pub fn siblings(&self) -> Vec<Self> {
        let folders = self
            .folder
            .parent()
            .and_then(|root| fs::read_dir(root).ok())
            .into_iter()
            .flatten()
            .flatten();
        let others = folders
            .map(|entry| entry.path())
            .filter(|folder| *folder != self.folder && folder.is_dir());
        others.map(|folder| Self::around(&folder.join("sessions/any"))).collect()
    }

    /// Refuses a name whose record a later release wrote.
    pub fn check_replaceable(&self, name: &str) -> Result<()> {
        let path = self.record_path(name);
        match read_text(&path).ok().and_then(|text| later_version(&text)) {
            Some(version) => Err(Failure::refusal(
                format!("the record {} has format version {version}", path.display()),
                "upgrade loop, or choose another name",
            )),
            None => Ok(()),
        }
    }

    /// Makes the folder this machine's and this socket's. Fails where [`Self::save`] would.
    pub fn claim(&self) -> Result<()> {
        let probe = || {
            create_private_folder(&self.sessions())?;
            tempfile::tempfile_in(self.sessions())?.write_all(b"\n")?;
            let mut owner = append_private(&self.folder.join(OWNER))?;
            if owner.metadata()?.len() == 0 {
                owner.write_all(this_machine().as_bytes())?;
            }
            if follow(&self.signpost).as_ref() != Some(&self.folder) {
                // Without it, a run that misses the records still says so.
                let _ = write_signpost(&self.signpost, &self.folder);
            }
            Ok(())
        };
        probe().map_err(|error| Failure::unwritable(&self.sessions(), error))
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        for path in [self.record_path(name), self.ledger_path(name), self.quit_path(name)] {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(Failure::unwritable(&path, error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Forgets a session that has been renamed, but not which ids it was sent.
    pub fn hand_on(&self, old: &str, new: &str) -> Result<()> {
        match fs::rename(self.ledger_path(old), self.ledger_path(new)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Failure::unwritable(&self.ledger_path(new), error))
            }
            _ => self.forget(old),
        }
    }

    /// The ids delivered to a session, or `None` while another sender holds them.
    pub fn ledger(&self, name: &str) -> Result<Option<Ledger>> {
        let path = self.ledger_path(name);
        Ledger::try_open(&path).map_err(|error| Failure::unwritable(&path, error))
    }

    /// Whether a roll has begun on it, as the record says at this moment.
    pub fn is_marked(&self, name: &str) -> bool {
        Self::read(&self.record_path(name)).is_ok_and(|record| record.intent.is_some())
    }

    pub fn is_being_sent_to(&self, name: &str) -> bool {
        Ledger::is_active(&self.ledger_path(name))
    }
}
