//! Reading an agent's own files.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::OsString,
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    rc::Rc,
    time::SystemTime,
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Momentary;
use crate::env::Environment;

/// What a path leads to. It differs after a write in place, a rename and a swapped symlink alike.
pub type Stamp = (u64, u64, i64, i64);

thread_local! {
    static STAMPS: Momentary<OsString, Option<Stamp>> = Momentary::default();
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    let look = || {
        fs::metadata(path)
            .ok()
            .map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    };
    STAMPS.with(|known| known.get(path.into(), look))
}

/// What was made of each file. Many agents share one, and it can be megabytes, so it is read again
/// only when it has changed.
pub struct Cached<T>(RefCell<HashMap<PathBuf, (Stamp, Rc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Cached<T> {
    pub fn get(&self, path: &Path, read: impl FnOnce(&Path) -> Option<T>) -> Option<Rc<T>> {
        let now = stamp(path)?;
        if let Some((_, known)) = self.0.borrow().get(path).filter(|(then, _)| *then == now) {
            return Some(Rc::clone(known));
        }
        let made = Rc::new(read(path)?);
        self.0.borrow_mut().insert(path.to_owned(), (now, Rc::clone(&made)));
        Some(made)
    }
}

/// The folder that `variable` names, else `default` under the home of the agent, not of `loop`.
pub(super) fn home_folder(env: &Environment, cwd: &Path, variable: &str, default: &str) -> PathBuf {
    let value = |name| env.get(name).map(|value| value.expose()).filter(|value| !value.is_empty());
    match value(variable) {
        Some(folder) => cwd.join(folder),
        None => Path::new(value("HOME").unwrap_or("/".as_ref())).join(default),
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

pub(super) fn time_in(value: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339(value.as_str()?).ok()
}

pub(super) fn read_as<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(path).ok()?).0).ok()
}

pub(super) fn read_json(path: &Path) -> Option<Value> {
    read_as(path)
}

/// The version of an installed program: its file's name, or what its package says.
pub fn version_of(program: &Path) -> Option<String> {
    let is_version = |text: &&str| {
        text.len() < 40
            && text.starts_with(|c: char| c.is_ascii_digit())
            && text.contains('.')
            && super::is_conversation_id(text)
    };
    let program = program.canonicalize().ok()?;
    let packaged = || {
        let is_packaged = program.iter().any(|part| part == "node_modules" || part == "packages");
        let folders = program.ancestors().skip(1).take(3).filter(|_| is_packaged);
        let mut files = folders.flat_map(|folder| {
            ["package.json", "codex-package.json"].map(|name| folder.join(name))
        });
        files.find_map(|file| {
            read_json(&file)?["version"].as_str().filter(is_version).map(String::from)
        })
    };
    program.file_name()?.to_str().filter(is_version).map(String::from).or_else(packaged)
}

/// Puts a copy of an agent's own text in place in one step, so that a kill or a full disk leaves what was there.
pub(super) fn replace(path: &Path, content: &mut impl io::Read) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // The name is fixed, so that what a killed run left goes with the next copy.
    let name = format!(".{}.draft", path.file_name().unwrap_or_default().display());
    let _ = fs::remove_file(folder.join(&name));
    let mut draft = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(folder)?;
    io::copy(content, draft.as_file_mut())?;
    draft.as_file().sync_data()?;
    Ok(draft.persist(path).map(drop)?)
}

/// In one write, since other agents add to the same file.
pub(super) fn append_line(path: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = fs::OpenOptions::new().append(true).create(true).open(path)?;
    io::Write::write_all(&mut file, &[line.trim_ascii_end(), b"\n"].concat())
}
