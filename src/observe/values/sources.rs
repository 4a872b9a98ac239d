//! Reading the sources of a run, each of them once.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    path::Path,
    rc::Rc,
};

use futures_util::future::join_all;

use super::ProjectTools;
use crate::{
    env::{Declared, Diagnostic, Environment, Secret, Source, SourceError},
    failure::{Failure, Result},
    secrecy::{
        WITHHELD, {self},
    },
};

/// Each source as it was read, once, for this run.
#[derive(Clone, Default)]
pub struct Sources {
    read: BTreeMap<Source, Result<Rc<Declared>>>,
    pub tools: ProjectTools,
}

/// Reads a source, which may turn out to declare nothing.
pub async fn read(source: &Source) -> Result<Declared> {
    if matches!(source, Source::Command { script, .. } if script == WITHHELD) {
        return Err(Failure::refusal(
            "an --env-command held a secret, and so is no longer stored",
            "put it in a script, and name that in `loop adopt PANE --env-command SCRIPT`",
        ));
    }
    let declared = source.read().await.map_err(|error| match error {
        SourceError::Unreadable { .. } => Failure::refusal(error, "check its path and permissions"),
        // The others carry their own cure.
        _ => Failure::refusal(error, "nothing was touched"),
    })?;
    secrecy::learn(&declared.values);
    Ok(declared)
}

/// Reads a source to act on. An empty one is far likelier a file being rewritten than a wish to
/// delete every variable.
pub async fn read_usable(source: &Source) -> Result<Rc<Declared>> {
    if let Source::Layers(layers) = source {
        return stack(join_all(layers.iter().map(|layer| Box::pin(read_usable(layer)))).await);
    }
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

fn stack(layers: impl IntoIterator<Item = Result<Rc<Declared>>>) -> Result<Rc<Declared>> {
    let mut all = Declared::default();
    for layer in layers {
        all.overlay(&*layer?);
    }
    Ok(Rc::new(all))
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
        "pass --env-file, --env-command or --from-shell, or set env_file in the config",
    )
}

impl Sources {
    /// Reads those that have not been read yet. A layer that several share is read once.
    pub async fn read<'a>(&mut self, sources: impl IntoIterator<Item = &'a Source>) {
        let wanted: BTreeSet<_> =
            sources.into_iter().filter(|source| !self.read.contains_key(source)).collect();
        let layers = wanted.iter().flat_map(|source| source.layers());
        let unread: BTreeSet<_> = layers.filter(|layer| !self.read.contains_key(layer)).collect();
        let read = join_all(
            unread.into_iter().map(|source| async { (source.clone(), read_usable(source).await) }),
        );
        self.read.extend(read.await);
        for source in wanted.into_iter().filter(|source| matches!(source, Source::Layers(_))) {
            self.insert(
                source.clone(),
                stack(source.layers().iter().map(|layer| self.read[layer].clone())),
            );
        }
    }

    /// Adds those that are files, and those that are marked as worth a prompt or have answered already.
    pub async fn with(mut self, wanted: BTreeMap<&Source, bool>) -> Self {
        let is_at_hand = |source: &Source| !source.is_on_demand() || self.read.contains_key(source);
        let wanted = wanted
            .into_iter()
            .filter(|(it, may_prompt)| *may_prompt || it.layers().iter().all(is_at_hand));
        self.read(wanted.map(|(source, _)| source).collect::<Vec<_>>()).await;
        self
    }

    pub fn insert(&mut self, source: Source, result: Result<Rc<Declared>>) {
        self.read.insert(source, result);
    }

    pub fn get(&self, source: &Source) -> Option<&Result<Rc<Declared>>> {
        self.read.get(source)
    }

    /// Each layer by itself.
    pub fn iter(&self) -> impl Iterator<Item = (&Source, &Result<Rc<Declared>>)> {
        self.read.iter().filter(|(source, _)| !matches!(source, Source::Layers(_)))
    }

    pub fn usable(&self) -> impl Iterator<Item = (&Source, &Declared)> {
        self.read.iter().filter_map(|(source, result)| Some((source, result.as_deref().ok()?)))
    }

    /// Only the answers of commands and pipes.
    pub fn on_demand(&self) -> Self {
        let mut answers = self.clone();
        answers.read.retain(|source, _| {
            !matches!(source, Source::Layers(_))
                && (source.is_on_demand() || source.files().iter().any(|file| is_passing(file)))
        });
        answers
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.iter().filter_map(|(_, result)| result.as_ref().err())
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
        self.iter().flat_map(of).chain(self.tools.warnings()).collect()
    }

    /// `None` where it was not, or could not be, read.
    pub fn declared(&self, source: &Source) -> Option<&Declared> {
        self.get(source)?.as_deref().ok()
    }

    /// Refuses a source that must not be written into a record.
    pub fn check_storable(&self, source: &Source) -> Result<()> {
        if source.layers().iter().flat_map(Source::files).any(|file| is_passing(file)) {
            return Err(Failure::refusal(
                format!("{source} cannot be read again by a later run"),
                "give the command that makes it as --env-command",
            ));
        } else if matches!(source, Source::Command { script, .. } if secrecy::is_in(script) && self.get(source).is_none())
        {
            return Err(Failure::refusal(
                "the --env-command holds what looks like a secret, and would be stored",
                "put the command in a script, or in the config as env_command",
            ));
        }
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

/// A name whose value stands in the source's own command, which must then not be stored. A path
/// is let through, since a command often names a file in a declared folder.
pub fn spelled_out<'a>(source: &Source, values: &'a Environment) -> Option<&'a OsStr> {
    // A project's command is in the config already.
    let Source::Command { script, .. } = source.layers().first()? else { return None };
    let is_path = |value: &Secret| Path::new(value.expose()).exists();
    values
        .iter()
        .find(|(_, value)| value.appears_in(script) && !is_path(value))
        .map(|(name, _)| name)
}
