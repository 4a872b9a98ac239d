//! The files in which an agent may hold a key. They are searched, and not parsed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Agent, Cached, Harness, patterns::with_id, spec::ID};
use crate::env::Secret;

thread_local! {
    static TEXTS: Cached<Secret> = Cached::default();
}

impl Harness {
    /// What the files say that it takes keys from, without their comments.
    pub fn key_texts(&self, agent: &Agent) -> Vec<(PathBuf, Secret)> {
        let id = self.pid_file(agent).and_then(|file| file.conversation).unwrap_or(ID.into());
        let patterns: Vec<_> =
            self.key_files.iter().chain(&self.env_files).map(|it| with_id(it, &id)).collect();
        let read = |path: &Path| {
            let bytes = path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() < 8 << 20)
                .then(|| fs::read(path))?
                .ok()?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            let is_comment =
                |line: &str| ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
            Some(Secret::new(
                text.split_inclusive('\n').filter(|line| !is_comment(line)).collect::<String>(),
            ))
        };
        let whole = |path: PathBuf| {
            Some((path.clone(), Secret::clone(&*TEXTS.with(|texts| texts.get(&path, read))?)))
        };
        let parts =
            self.read_once(agent).into_iter().filter_map(|file| Some((file.path, file.content?)));
        self.existing(&patterns, agent).into_iter().filter_map(whole).chain(parts).collect()
    }

    /// Every file and folder in which it may have left a key.
    pub fn places(&self, agent: &Agent) -> Vec<PathBuf> {
        let (home, transcripts) =
            (self.home(agent), Vec::from_iter(self.transcript.iter().map(|it| with_id(it, "*"))));
        let apart = Vec::from_iter(
            transcripts
                .into_iter()
                .chain(self.histories.clone())
                .filter(|it| !it.starts_with("{home}")),
        );
        let settings = self.read_once(agent).into_iter().map(|file| file.path);
        home.into_iter()
            .chain(self.existing(&apart, agent))
            .chain(self.own_files(agent))
            .chain(settings)
            .collect()
    }
}
