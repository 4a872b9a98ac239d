use std::collections::BTreeSet;

/// One way in which a running session is out of date.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// Its own variables differ from its source in these names.
    Environment(Vec<String>),
    /// So do those of the daemon that makes its requests.
    Daemon { pid: i32, names: Vec<String> },
}

/// Every way in which a session is out of date.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift(pub Vec<Cause>);

impl Drift {
    /// The names in which it or its daemon differs, in order.
    pub fn names(&self) -> Vec<String> {
        let names = self
            .0
            .iter()
            .flat_map(|(Cause::Environment(names) | Cause::Daemon { names, .. })| names);
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn codes(&self) -> Vec<&'static str> {
        self.0.iter().map(Into::into).collect()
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
}
