//! Taking a conversation along to another folder of its agent's. It is copied, and the original stays.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufRead, BufReader, {self},
    },
    path::{Path, PathBuf},
};

use super::{
    Agent, Doubt, Harness,
    backwards::{WHOLE, lines_backwards},
    files::{append_line, replace},
    patterns::{matching, with_id},
    spec::Luggage,
};
use crate::env::Secret;

pub struct Removal {
    id: String,
    luggage: Luggage,
    from: PathBuf,
    pub to: PathBuf,
    original: PathBuf,
    copy: PathBuf,
}

fn is_one_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

impl Harness {
    /// What it takes for the `next` process to find the conversation, which was last written under `from`.
    pub fn removal(&self, id: &str, from: &Path, next: &Agent) -> Result<Option<Removal>, Doubt> {
        let Some(to) = self.home(next).filter(|to| to != from && !is_one_file(to, from)) else {
            return Ok(None);
        };
        let variable =
            self.folder_variables().last().filter(|_| !self.luggage.messages.0.is_empty());
        let mut env = next.env.clone();
        env.set(variable.ok_or(Doubt::Elsewhere(from.into()))?, Secret::new(from));
        let Some(original) = self.transcript(id, &Agent { env: &env, ..*next }) else {
            return Ok(None);
        };
        let usual = || Some(to.join(original.strip_prefix(from).ok()?));
        let copy = self.transcript(id, next).or_else(usual).ok_or(Doubt::Elsewhere(from.into()))?;
        let removal = Removal {
            id: id.into(),
            luggage: self.luggage.clone(),
            from: from.into(),
            to,
            original,
            copy,
        };
        if removal.would_lose_messages() {
            Err(Doubt::Diverged(removal.copy))
        } else {
            Ok(Some(removal))
        }
    }
}

impl Removal {
    /// Both files only grow, so an older copy's messages are the first of the original's.
    fn would_lose_messages(&self) -> bool {
        let is_message = |line: &Vec<u8>| {
            serde_json::from_slice(line).is_ok_and(|record| self.luggage.messages.is_in(&record))
        };
        let messages = |path: &Path| {
            File::open(path).map(|file| {
                BufReader::new(file).split(b'\n').map_while(Result::ok).filter(is_message)
            })
        };
        match (messages(&self.original), messages(&self.copy)) {
            (_, Err(error)) if error.kind() == io::ErrorKind::NotFound => false,
            (Ok(mut original), Ok(mut copy))
                if self.copy.extension().is_none_or(|it| it != "zst") =>
            {
                !copy.all(|line| original.next() == Some(line))
            }
            _ => true,
        }
    }

    /// This comes after the stop, since an agent writes as it exits. The transcript is last, so
    /// that it is never there without the rest.
    pub fn carry_out(&self) -> io::Result<()> {
        let home = glob::Pattern::escape(&self.from.to_string_lossy());
        let mut open: Vec<_> = self
            .luggage
            .with
            .iter()
            .flat_map(|it| matching(&format!("{home}/{}", with_id(it, &self.id))))
            .collect();
        let put = |from: &Path, to: &Path| {
            if is_one_file(from, to) { Ok(()) } else { replace(to, &mut File::open(from)?) }
        };
        while let Some(path) = open.pop() {
            if path.symlink_metadata()?.is_dir() {
                open.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
            } else if let Some(inner) =
                path.strip_prefix(&self.from).ok().filter(|_| path.is_file())
            {
                put(&path, &self.to.join(inner))?;
            }
        }
        if self.would_lose_messages() {
            return Err(io::Error::other(Doubt::Diverged(self.copy.clone())));
        }
        put(&self.original, &self.copy)?;
        let line = |index: &String| {
            Some((
                self.to.join(index),
                lines_backwards(&self.from.join(index), &self.id, WHOLE).next()?,
            ))
        };
        self.luggage
            .index
            .iter()
            .filter_map(line)
            .try_for_each(|(index, line)| append_line(&index, &line))
    }
}
