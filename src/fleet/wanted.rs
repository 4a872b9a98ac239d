//! What a session's environment should be, and how a process differs from that.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    rc::Rc,
};

use futures_util::future::join_all;

use super::{Fleet, session::Session};
use crate::{
    env::{Declared, Diagnostic, Environment, RESERVED, Secret, Source, SourceError, is_name},
    failure::{Failure, Result},
    store::record::{Origin, Record},
};

pub const SESSION_VARIABLE: &str = "LOOP_SESSION";
/// Lists the names handed over, which is how one that is later deleted from the source is known.
const NAMES_VARIABLE: &str = "LOOP_ENV_NAMES";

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

    /// `None` where the session has no source, or it was not or could not be read. `held` is the
    /// environment of its process.
    pub fn wanted(
        &self,
        fleet: &Fleet,
        session: &Session,
        held: Option<&Environment>,
    ) -> Option<Wanted> {
        let source = fleet.source_of(session)?;
        Some(Wanted::new(session, Some((source, self.get(source)?.as_ref().ok()?)), held))
    }
}

#[derive(Clone)]
pub struct Wanted {
    pub source: Option<Source>,
    /// What it must hold.
    pub values: Environment,
    /// What it must not hold.
    pub absent: BTreeSet<String>,
    /// The names that count as handed over afterwards.
    pub handed: Vec<String>,
    /// Our own names, which never count as drift.
    pub ours: Environment,
}

/// The names that a process was handed by `loop`, or else those in its record.
pub fn handed_before(session: &Session, held: Option<&Environment>) -> Vec<String> {
    // A shell that was itself launched by `loop` passes its list on to whatever is typed into it.
    let own = held.filter(|held| {
        held.get(SESSION_VARIABLE).is_some_and(|name| name.expose() == session.name())
    });
    match own.and_then(|held| held.get(NAMES_VARIABLE)?.expose().to_str()) {
        Some(list) => list.split(',').filter(|name| is_name(name)).map(String::from).collect(),
        None => session.record.names.clone(),
    }
}

impl Wanted {
    pub fn new(
        session: &Session,
        declared: Option<(&Source, &Rc<Declared>)>,
        held: Option<&Environment>,
    ) -> Self {
        let (values, mut absent) = match (declared, session.passthrough()) {
            (Some((_, declared)), Some(rule)) => rule.apply(&declared.values, session.work_item()),
            (Some((_, declared)), None) => (declared.values.clone(), BTreeSet::new()),
            (None, _) => Default::default(),
        };
        let mut handed: Vec<_> = values.names().map(String::from).collect();
        let is_gone =
            |name: &String| values.get(name).is_none() && !RESERVED.contains(&name.as_str());
        for name in handed_before(session, held).into_iter().filter(is_gone) {
            // A line that was skipped may be this very name, mistyped.
            let is_deleted = declared.is_some_and(|(_, declared)| declared.is_complete())
                && !session.passthrough().is_some_and(|rule| rule.leaves_alone(&name));
            if is_deleted {
                absent.insert(name);
            } else if !absent.contains(&name) {
                handed.push(name);
            }
        }
        let mut ours: Environment =
            [(SESSION_VARIABLE, session.name()), (NAMES_VARIABLE, &handed.join(","))]
                .into_iter()
                .collect();
        if let Some(deployment) =
            session.deployment.as_ref().filter(|_| session.registration.is_some())
        {
            let the_loops = [
                ("THE_LOOP_WORK_ITEM", session.work_item().map(Secret::new)),
                ("THE_LOOP_CLI_CONFIG", Some(Secret::new(&deployment.path))),
                ("THE_LOOP_INSTANCE", deployment.instance.as_ref().map(Secret::new)),
            ];
            for (name, value) in
                the_loops.into_iter().filter_map(|(name, value)| Some((name, value?)))
            {
                ours.set(name, value);
            }
        }
        Self { source: declared.map(|(source, _)| source.clone()), values, absent, handed, ours }
    }

    /// The names in which `held` is out of date, in order.
    pub fn stale(&self, held: &Environment) -> Vec<String> {
        let lingering =
            self.absent.iter().map(String::as_str).filter(|name| held.get(name).is_some());
        let mut names: Vec<_> =
            self.values.differing(held).chain(lingering).map(String::from).collect();
        names.sort();
        names
    }

    /// The values in `held` that are no longer wanted. Lacking a name is not among them.
    pub fn retired<'a>(&self, held: &'a Environment) -> Vec<(String, &'a Secret)> {
        self.stale(held)
            .into_iter()
            .filter_map(|name| held.get(&name).map(|value| (name, value)))
            .collect()
    }

    /// `base` less the deleted names, plus the declared ones.
    pub fn declared_over(&self, mut base: Environment) -> Environment {
        self.absent.iter().for_each(|name| base.remove(name));
        base.overlay(&self.values);
        base
    }

    /// The environment of the next process. Ours come last, so that nothing redefines them.
    pub fn apply(&self, base: Environment) -> Environment {
        let mut env = self.declared_over(base);
        env.overlay(&self.ours);
        env
    }

    /// Whether this text holds no value of a declared name, new or `held`, and so may be stored.
    pub fn may_store(&self, text: &OsStr, held: Option<&Environment>) -> bool {
        let names = self.values.names().chain(self.absent.iter().map(String::as_str));
        let old = names.filter_map(|name| held?.get(name));
        !self.values.iter().map(|(_, value)| value).chain(old).any(|value| value.appears_in(text))
    }

    /// `NAME (held 1a2b3c4d, declared 5e6f7a8b)` for each stale name.
    pub fn describe(&self, held: &Environment) -> String {
        let print = |value: Option<&Secret>| {
            value.map_or("nothing".into(), |value| value.fingerprint().to_string())
        };
        let one = |name: String| {
            format!(
                "{name} (held {}, declared {})",
                print(held.get(&name)),
                print(self.values.get(&name))
            )
        };
        self.stale(held).into_iter().map(one).collect::<Vec<_>>().join(", ")
    }
}

impl Fleet {
    /// The source meant by a command that names no session.
    pub fn sole_source(&self) -> Result<Source> {
        if let Some(source) = self.given_source.as_ref().or(self.default_source()) {
            return Ok(source.clone());
        }
        let mut recorded: BTreeSet<_> =
            self.sessions().0.into_iter().filter_map(|session| session.own_source).collect();
        match (recorded.pop_first(), recorded.pop_first()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => Err(Failure::refusal(
                format!("the sessions have several sources, such as {one} and {other}"),
                "choose one with --env-file or --env-command",
            )),
            (None, _) => Err(no_source()),
        }
    }

    /// The caller's environment on the source's current values, as a session would get them.
    pub async fn environment_for_exec(
        &self,
        observer: &dyn super::Observer,
    ) -> Result<Environment> {
        let source = self.sole_source()?;
        let declared = read_usable(&source).await?;
        Sources(BTreeMap::from([(source.clone(), Ok(Rc::clone(&declared)))]))
            .warnings()
            .into_iter()
            .for_each(|warning| observer.warn(warning));
        let anonymous = self.session(Record {
            source: self.given_source.clone(),
            ..Record::new("", Origin::Started, "", Default::default())
        });
        Ok(Wanted::new(&anonymous, Some((&source, &declared)), None)
            .declared_over(self.caller.env.clone()))
    }

    /// Reads a source that is about to be written into a record.
    pub(super) async fn read_for_record(
        &self,
        session: &Session,
        sources: &mut Sources,
    ) -> Result<()> {
        let Some(source) = self.source_of(session) else { return Ok(()) };
        sources.read([source]).await;
        sources.require(source)?;
        if let (Source::Command { script, .. }, Some(Ok(declared))) = (source, sources.get(source))
        {
            let script = script.replace(['"', '\''], "");
            let is_spelled_out = |(name, value): &(&OsStr, &Secret)| {
                value.appears_in(&script)
                    && script.contains(&format!("{}={}", name.display(), value.expose().display()))
            };
            if let Some((name, _)) = declared.values.iter().find(is_spelled_out) {
                let cause = format!(
                    "the --env-command spells out the value of {}, and would be stored",
                    name.display()
                );
                return Err(Failure::refusal(
                    cause,
                    "keep the value in a file or a secret manager",
                ));
            }
        }
        Ok(())
    }
}
