//! What the sessions of one source and harness have shown about the new values.

/// What one session's restart showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// It was not touched.
    None,
    Lived,
    /// It lives, at a prompt that a person must answer.
    Waiting,
    /// It died on the new values, and lives on the old.
    ValuesAtFault,
    /// It could not be brought up at all, which may be its own fault alone.
    Broken,
    /// It died, and no rollback was tried that could tell why.
    Unexplained,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Trial {
    proven: bool,
    last_was_broken: bool,
    halt: Option<String>,
}

impl Trial {
    pub fn new(wants_canary: bool) -> Self {
        Self { proven: !wants_canary, ..Self::default() }
    }

    /// Whether the next session must go alone.
    pub fn needs_canary(&self) -> bool {
        !self.proven && self.halt.is_none()
    }

    /// Why no further session may begin.
    pub fn halt(&self) -> Option<&str> {
        self.halt.as_deref()
    }

    pub fn learn(&mut self, name: &str, evidence: Evidence) {
        let halt = match evidence {
            Evidence::None => return,
            Evidence::Lived => None,
            Evidence::Waiting => Some(format!("{name} waits at a prompt")),
            Evidence::ValuesAtFault => Some(format!("the new values killed {name}")),
            Evidence::Unexplained => Some(format!("{name} died")),
            Evidence::Broken => self.last_was_broken.then(|| format!("{name} is the second in a row that does not come back, so the program may be broken")),
        };
        self.proven |= evidence == Evidence::Lived;
        self.last_was_broken = evidence == Evidence::Broken;
        self.halt = self.halt.take().or(halt);
    }
}
