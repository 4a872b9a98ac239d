//! Reading the sources of a run, each of them once.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    path::Path,
    rc::Rc,
};

use futures_util::future::join_all;

use super::sessions;
use crate::{
    env::{Declared, Diagnostic, Environment, Secret, Source, SourceError},
    failure::{Failure, Result},
    model::Settings,
    store::State,
};

/// Each source as it was read, once, for this run.
#[derive(Clone, Default)]
pub struct Sources(BTreeMap<Source, Result<Rc<Declared>>>);

/// Reads a source, which may turn out to declare nothing.
pub async fn read(source: &Source) -> Result<Declared> {
    source.read().await.map_err(|error| match error {
        SourceError::Unreadable { .. } => Failure::refusal(error, "check its path and permissions"),
        // The others carry their own cure.
        _ => Failure::refusal(error, "nothing was touched"),
    })
}

/// Reads a source to act on. An empty one is far likelier a file being rewritten than a wish to
/// delete every variable.
pub async fn read_usable(source: &Source) -> Result<Rc<Declared>> {
    let declared = read(source).await?;
    if declared.values.is_empty() {
        let hint =
            declared.warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
        return Err(Failure::refusal(
            format!("{source} declares nothing{hint}"),
            "put NAME=value lines in it",
        ));
    }
    Ok(Rc::new(declared))
}

/// A warning with the file or command that it is about.
pub fn locate(warning: &Diagnostic, source: &Source) -> String {
    format!(
        "{}: {warning}",
        warning.file.as_ref().map_or_else(|| source.to_string(), |file| file.display().to_string())
    )
}

/// Whether a path means something only to this process, as one from `<(...)` does.
fn is_passing(file: &Path) -> bool {
    ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|folder| file.starts_with(folder))
}

pub fn no_source() -> Failure {
    Failure::refusal(
        "no source of values is configured",
        "pass --env-file or --env-command, or set env_file in the config",
    )
}

impl Sources {
    /// Reads those that have not been read yet.
    pub async fn read<'a>(&mut self, sources: impl IntoIterator<Item = &'a Source>) {
        let unread: BTreeSet<_> =
            sources.into_iter().filter(|source| !self.0.contains_key(source)).collect();
        let read = join_all(
            unread.into_iter().map(|source| async { (source.clone(), read_usable(source).await) }),
        );
        self.0.extend(read.await);
    }

    pub fn insert(&mut self, source: Source, result: Result<Rc<Declared>>) {
        self.0.insert(source, result);
    }

    pub fn get(&self, source: &Source) -> Option<&Result<Rc<Declared>>> {
        self.0.get(source)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Source, &Result<Rc<Declared>>)> {
        self.0.iter()
    }

    /// Only the answers of commands and pipes.
    pub fn on_demand(&self) -> Self {
        let mut answers = self.clone();
        answers.0.retain(|source, _| {
            source.is_on_demand() || source.files().iter().any(|file| is_passing(file))
        });
        answers
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.0.values().filter_map(|result| result.as_ref().err())
    }

    /// Fails if this source was read and cannot be used.
    pub fn require(&self, source: &Source) -> Result<()> {
        self.get(source).and_then(|result| result.as_ref().err()).cloned().map_or(Ok(()), Err)
    }

    /// What the readable sources warn of. A file of junk gives a few lines, not thousands.
    pub fn warnings(&self) -> Vec<String> {
        let of = |(source, result): (&Source, &Result<Rc<Declared>>)| {
            let all = result.as_ref().map_or(&[][..], |declared| &declared.warnings);
            let mut lines: Vec<_> =
                all.iter().take(5).map(|warning| locate(warning, source)).collect();
            lines.extend((all.len() > 5).then(|| {
                format!("{source}: {} more warnings; `loop env` shows them", all.len() - 5)
            }));
            lines
        };
        self.iter().flat_map(of).collect()
    }

    /// `None` where it was not, or could not be, read.
    pub fn declared(&self, source: &Source) -> Option<&Declared> {
        self.get(source)?.as_deref().ok()
    }

    /// Reads a source that is about to be written into a record.
    pub async fn read_for_record(&mut self, source: Option<&Source>) -> Result<()> {
        let Some(source) = source else { return Ok(()) };
        if source.files().iter().any(|file| is_passing(file)) {
            return Err(Failure::refusal(
                format!("{source} cannot be read again by a later run"),
                "give the command that makes it as --env-command",
            ));
        }
        self.read([source]).await;
        self.require(source)?;
        let Some(name) =
            self.declared(source).and_then(|declared| spelled_out(source, &declared.values))
        else {
            return Ok(());
        };
        Err(Failure::refusal(
            format!(
                "the --env-command spells out the value of {}, and would be stored",
                name.display()
            ),
            "keep the value in a file or a secret manager, or put the command in a script",
        ))
    }
}

/// The source meant by a command that names no session.
pub fn sole_source(state: &State, settings: &Settings) -> Result<Source> {
    if let Some(source) = settings.default_source() {
        return Ok(source.clone());
    }
    let sessions = sessions::all(state, settings).0;
    let mut recorded: BTreeSet<_> =
        sessions.into_iter().filter_map(|session| session.own_source).collect();
    match (recorded.pop_first(), recorded.pop_first()) {
        (Some(only), None) => Ok(only),
        (Some(one), Some(other)) => Err(Failure::refusal(
            format!("the sessions have several sources, such as {one} and {other}"),
            "choose one with --env-file or --env-command",
        )),
        (None, _) => Err(no_source()),
    }
}

/// A name whose value stands in the source's own command, which must then not be stored. A path
/// is let through, since a command often names a file in a declared folder.
pub fn spelled_out<'a>(source: &Source, values: &'a Environment) -> Option<&'a OsStr> {
    let Source::Command { script, .. } = source else { return None };
    let is_path = |value: &Secret| Path::new(value.expose()).exists();
    values
        .iter()
        .find(|(_, value)| value.appears_in(script) && !is_path(value))
        .map(|(name, _)| name)
}
