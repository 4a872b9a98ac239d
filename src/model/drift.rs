use std::{collections::BTreeSet, path::PathBuf};

/// One way in which a running session's variables differ from its source.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// Its own differ in these names.
    Environment(Vec<String>),
    /// So do those of the daemon that makes its requests.
    Daemon { pid: i32, names: Vec<String> },
    /// It does not use the declared value, whatever it holds. No restart cures that.
    #[strum(serialize = "environment")]
    Ignored(Ignored),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Ignored {
    #[error("{} sets {name} to another value, which beats the environment; remove it there", .file.display())]
    Overridden { name: String, file: PathBuf },
    #[error("it was told no to this {name}, and does not use it; allow the key under /config, or take it off the rejected list in {}", .file.display())]
    Refused { name: String, file: PathBuf },
}

/// Every way in which a session's variables differ from its source.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift(pub Vec<Cause>);

impl Ignored {
    pub fn file(&self) -> &PathBuf {
        let (Self::Overridden { file, .. } | Self::Refused { file, .. }) = self;
        file
    }

    pub fn name(&self) -> &String {
        let (Self::Overridden { name, .. } | Self::Refused { name, .. }) = self;
        name
    }
}

impl Drift {
    /// The names in which it or its daemon differs, in order.
    pub fn names(&self) -> Vec<String> {
        let names = self.0.iter().flat_map(|cause| match cause {
            Cause::Environment(names) | Cause::Daemon { names, .. } => &names[..],
            Cause::Ignored(ignored) => std::slice::from_ref(ignored.name()),
        });
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn is_stale(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether its own process differs, which a restart of its pane cures.
    pub fn is_own(&self) -> bool {
        self.0.iter().any(|cause| matches!(cause, Cause::Environment(_)))
    }

    /// The pid of its daemon, if that differs.
    pub fn daemon(&self) -> Option<i32> {
        self.0
            .iter()
            .find_map(|cause| if let Cause::Daemon { pid, .. } = cause { Some(*pid) } else { None })
    }

    pub fn ignored(&self) -> Option<&Ignored> {
        self.0.iter().find_map(|cause| {
            if let Cause::Ignored(ignored) = cause { Some(ignored) } else { None }
        })
    }
}

/// Something that an agent read at its start, and that has changed since.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    #[error("program{}", versions(.old, .new))]
    Program { old: Option<String>, new: Option<String> },
    /// `daemon` is the pid of the one that read it, where the agent did not itself.
    #[error("login")]
    Login { daemon: Option<i32> },
    #[error("settings ({})", .0.file_name().unwrap_or_default().display())]
    Settings(PathBuf),
}

fn versions(old: &Option<String>, new: &Option<String>) -> String {
    match (old, new) {
        (Some(old), Some(new)) if old != new => format!(" {old} -> {new}"),
        (_, Some(new)) => format!(" -> {new}"),
        _ => String::new(),
    }
}

impl Change {
    pub fn daemon(&self) -> Option<i32> {
        if let Self::Login { daemon } = self { *daemon } else { None }
    }

    pub fn list(changes: &[Self]) -> String {
        changes.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }
}
