//! Following what each outdated session is behind on, so that it is tried once for each change.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::observe::{Observation, Observed};

struct Pending {
    /// Its harness, if its program is among what changed.
    program: Option<String>,
    signature: String,
    still_since: Instant,
    is_tried: bool,
    is_halted: bool,
}

/// By session.
#[derive(Default)]
pub struct Upgrades(HashMap<String, Pending>);

impl Upgrades {
    pub fn refresh(&mut self, now: &Observation) {
        for observed in now.sessions.iter().filter(|observed| observed.running().is_some()) {
            let Some(changes) = observed.changes() else { continue };
            if changes.all.is_empty() {
                self.0.remove(observed.name());
            } else if self
                .0
                .get(observed.name())
                .is_none_or(|known| known.signature != changes.signature)
            {
                let program =
                    changes.has_program().then(|| observed.session.record.harness.clone());
                let pending = Pending {
                    program,
                    signature: changes.signature.clone(),
                    still_since: Instant::now(),
                    is_tried: false,
                    is_halted: false,
                };
                self.0.insert(observed.name().into(), pending);
            }
        }
    }

    pub fn is_untried(&self, observed: &Observed) -> bool {
        observed.is_outdated()
            && self.0.get(observed.name()).is_some_and(|pending| !pending.is_tried)
    }

    /// Whether the program that it would come back on has already cost another agent.
    pub fn is_halted(&self, observed: &Observed) -> bool {
        self.0.get(observed.name()).is_some_and(|pending| pending.is_halted)
    }

    pub fn is_settled(&self, observed: &Observed, settle: Duration) -> bool {
        self.0.get(observed.name()).is_none_or(|pending| pending.still_since.elapsed() >= settle)
    }

    pub fn learn<'a>(
        &mut self,
        tried: impl Iterator<Item = &'a String>,
        broken_programs: &[String],
    ) {
        for name in tried {
            self.0.entry(name.clone()).and_modify(|pending| pending.is_tried = true);
        }
        for pending in self.0.values_mut() {
            pending.is_halted |=
                pending.program.as_ref().is_some_and(|harness| broken_programs.contains(harness));
        }
    }
}
