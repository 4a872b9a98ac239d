//! The one list of ways in which an agent is behind.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use crate::env::Fingerprint;

/// In lower case, each name is one of a row's `causes`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// Its own variables differ from its source.
    #[error("{}", join(.0))]
    #[strum(serialize = "environment")]
    Variables(Vec<Difference>),
    /// It does not use the declared value, whatever it holds.
    #[error("{0}")]
    #[strum(serialize = "environment")]
    Ignored(Ignored),
    /// The variables of the daemon with this pid, which makes its requests, differ.
    #[error("{}", join(.1))]
    Daemon(i32, Vec<Difference>),
    #[error("program{}", versions(.old, .new))]
    Program { old: Option<String>, new: Option<String> },
    /// With the pid of the daemon that read it, where the agent did not itself.
    #[error("login")]
    Login(Option<i32>),
    #[error("settings ({})", .0.file_name().unwrap_or_default().display())]
    Settings(PathBuf),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cure {
    Restart,
    RestartDaemon(i32),
    ByHand,
}

/// A name in which a process differs from its source. `None` is no value at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub name: String,
    pub held: Option<Fingerprint>,
    pub declared: Option<Fingerprint>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Ignored {
    #[error("{} sets {name} to another value, which beats the environment; remove it there", .file.display())]
    Overridden { name: String, file: PathBuf },
    #[error("it was told no to this {name}, and does not use it; allow the key under /config, or take it off the rejected list in {}", .file.display())]
    Refused { name: String, file: PathBuf },
    #[error("{} still holds a retired {name}, which it would use; take it out there, or log in again", .file.display())]
    InFile { name: String, file: PathBuf },
}

/// Which causes count: `--stale`, `--outdated` or both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Filter {
    pub stale: bool,
    pub outdated: bool,
}

/// Every way in which one agent is behind.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Behind(pub Vec<Cause>);

fn join(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn versions(old: &Option<String>, new: &Option<String>) -> String {
    match (old, new) {
        (Some(old), Some(new)) if old != new => format!(" {old} -> {new}"),
        (_, Some(new)) => format!(" -> {new}"),
        _ => String::new(),
    }
}

impl Ignored {
    pub fn file(&self) -> &PathBuf {
        let (Self::Overridden { file, .. }
        | Self::Refused { file, .. }
        | Self::InFile { file, .. }) = self;
        file
    }

    pub fn name(&self) -> &String {
        let (Self::Overridden { name, .. }
        | Self::Refused { name, .. }
        | Self::InFile { name, .. }) = self;
        name
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [held, declared] = [&self.held, &self.declared]
            .map(|it| it.as_ref().map_or("nothing".into(), ToString::to_string));
        write!(f, "{} (held {held}, declared {declared})", self.name)
    }
}

impl Cause {
    pub fn cure(&self) -> Cure {
        match self {
            Self::Daemon(pid, _) | Self::Login(Some(pid)) => Cure::RestartDaemon(*pid),
            Self::Ignored(_) => Cure::ByHand,
            Self::Variables(_) | Self::Program { .. } | Self::Login(None) | Self::Settings(_) => {
                Cure::Restart
            }
        }
    }

    /// Whether it is about the source's values, and not about a file that was read at the start.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Variables(_) | Self::Ignored(_) | Self::Daemon(..))
    }

    pub fn differences(&self) -> &[Difference] {
        if let Self::Variables(all) | Self::Daemon(_, all) = self { all } else { &[] }
    }
}

impl Filter {
    pub const STALE: Self = Self { stale: true, outdated: false };
    pub const ANY: Self = Self { stale: true, outdated: true };
    pub const OUTDATED: Self = Self { stale: false, outdated: true };

    pub fn accepts(self, cause: &Cause) -> bool {
        if cause.is_stale() { self.stale } else { self.outdated }
    }
}

impl Behind {
    pub fn only(&self, filter: Filter) -> Self {
        Self(self.0.iter().filter(|cause| filter.accepts(cause)).cloned().collect())
    }

    pub fn has(&self, filter: Filter) -> bool {
        self.0.iter().any(|cause| filter.accepts(cause))
    }

    pub fn is_stale(&self) -> bool {
        self.has(Filter::STALE)
    }

    pub fn is_outdated(&self) -> bool {
        self.has(Filter::OUTDATED)
    }

    pub fn has_program(&self) -> bool {
        self.0.iter().any(|cause| matches!(cause, Cause::Program { .. }))
    }

    pub fn needs_restart(&self) -> bool {
        self.0.iter().any(|cause| cause.cure() == Cure::Restart)
    }

    /// The pid of a daemon that must be restarted.
    pub fn daemon(&self) -> Option<i32> {
        let pid = |cause: &Cause| {
            if let Cure::RestartDaemon(pid) = cause.cure() { Some(pid) } else { None }
        };
        self.0.iter().find_map(pid)
    }

    pub fn ignored(&self) -> impl Iterator<Item = &Ignored> {
        self.0
            .iter()
            .filter_map(|cause| if let Cause::Ignored(it) = cause { Some(it) } else { None })
    }

    /// The names in which it is stale, in order.
    pub fn names(&self) -> Vec<String> {
        let differing = self.0.iter().flat_map(Cause::differences).map(|it| &it.name);
        let names: BTreeSet<_> = differing.chain(self.ignored().map(Ignored::name)).collect();
        names.into_iter().cloned().collect()
    }

    fn differing(&self, test: fn(&Difference) -> bool) -> Vec<&str> {
        let differences = self.0.iter().flat_map(Cause::differences).filter(|it| test(it));
        BTreeSet::from_iter(differences.map(|it| &*it.name)).into_iter().collect()
    }

    /// The names under which it, or a file of its own, has a value that it should not.
    pub fn retired(&self) -> Vec<&str> {
        let mut names = self.differing(|it| it.held.is_some());
        names.extend(self.ignored().map(|it| &**it.name()));
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn lacking(&self) -> Vec<&str> {
        self.differing(|it| it.held.is_none())
    }

    pub fn removed(&self) -> Vec<&str> {
        self.differing(|it| it.declared.is_none())
    }

    /// What a restart would do about it.
    pub fn changes(&self) -> String {
        let changed = self.differing(|it| it.held.is_some() && it.declared.is_some());
        let names = [("adds", self.lacking()), ("changes", changed), ("removes", self.removed())];
        let names = names.into_iter().filter(|(_, names)| !names.is_empty());
        let files = self
            .0
            .iter()
            .filter(|cause| !cause.is_stale())
            .map(|cause| format!("renews its {cause}"));
        Vec::from_iter(
            names.map(|(verb, names)| format!("{verb} {}", names.join(", "))).chain(files),
        )
        .join("; ")
    }

    pub fn codes(&self) -> Vec<&'static str> {
        let mut codes: Vec<_> = self.0.iter().map(Into::into).collect();
        codes.dedup();
        codes
    }
}

impl fmt::Display for Behind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&join(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_has_a_code_a_filter_and_a_cure() {
        let ignored = Ignored::Refused { name: "KEY".into(), file: "file".into() };
        for (cause, code, filter, cure) in [
            (Cause::Variables(Vec::new()), "environment", Filter::STALE, Cure::Restart),
            (Cause::Ignored(ignored), "environment", Filter::STALE, Cure::ByHand),
            (Cause::Daemon(7, Vec::new()), "daemon", Filter::STALE, Cure::RestartDaemon(7)),
            (Cause::Program { old: None, new: None }, "program", Filter::OUTDATED, Cure::Restart),
            (Cause::Login(None), "login", Filter::OUTDATED, Cure::Restart),
            (Cause::Login(Some(7)), "login", Filter::OUTDATED, Cure::RestartDaemon(7)),
            (Cause::Settings("file".into()), "settings", Filter::OUTDATED, Cure::Restart),
        ] {
            assert_eq!(cause.cure(), cure, "{cause:?}");
            let behind = Behind(vec![cause]);
            assert_eq!(behind.codes(), [code]);
            assert_eq!([behind.is_stale(), behind.is_outdated()], [filter.stale, filter.outdated]);
        }
    }
}
