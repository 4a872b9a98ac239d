//! What each agent is behind on, so that each of its processes is tried once for each change.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    env::Secret,
    model::{Filter, Row},
    observe::{Fleet, Observed},
};

struct Lag {
    /// Differs whenever the values or the files change again.
    signature: String,
    still_since: Instant,
    /// The processes that a restart was tried on, or came to. `None` stands for being down.
    tried: HashSet<Option<i32>>,
    /// Its harness, if its program is among what changed.
    program: Option<String>,
    is_halted: bool,
}

/// By session, and by whether it is stale or outdated.
#[derive(Default)]
pub struct Attempts(HashMap<(String, Filter), Lag>);

pub fn pid(observed: &Observed) -> Option<i32> {
    Some(observed.running()?.main.pid())
}

impl Attempts {
    pub fn refresh(&mut self, fleet: &Fleet) {
        for observed in fleet.sessions() {
            let (expected, behind) = (&observed.expected, &observed.behind);
            // A source that is briefly broken is no change, and nor is an agent that is down.
            if expected.source().is_some()
                && (observed.is_compared || observed.life.is_restarting())
            {
                let values = || {
                    Secret::new(OsStr::from_bytes(&expected.values.expose_block()))
                        .fingerprint()
                        .to_string()
                };
                self.follow(
                    observed,
                    Filter::STALE,
                    (behind.is_stale() || observed.life.is_restarting()).then(values),
                );
            }
            if observed.running().is_some() {
                self.follow(
                    observed,
                    Filter::OUTDATED,
                    behind.is_outdated().then(|| observed.files.signature.clone()),
                );
            }
        }
    }

    fn follow(&mut self, observed: &Observed, filter: Filter, signature: Option<String>) {
        let key = (observed.name().to_owned(), filter);
        let Some(signature) = signature else { return drop(self.0.remove(&key)) };
        if self.0.get(&key).is_none_or(|known| known.signature != signature) {
            let program = observed
                .behind
                .only(filter)
                .has_program()
                .then(|| observed.session.record.harness.clone());
            let (still_since, tried) = (Instant::now(), HashSet::new());
            self.0.insert(key, Lag { signature, still_since, tried, program, is_halted: false });
        }
    }

    fn get(&self, observed: &Observed, filter: Filter) -> Option<&Lag> {
        self.0.get(&(observed.name().to_owned(), filter))
    }

    pub fn is_untried(&self, observed: &Observed, filter: Filter) -> bool {
        (observed.behind.has(filter) || (filter.stale && observed.life.is_restarting()))
            && self.get(observed, filter).is_some_and(|it| !it.tried.contains(&pid(observed)))
    }

    /// Whether the program that it would come back on has already cost another agent.
    pub fn is_halted(&self, observed: &Observed) -> bool {
        self.get(observed, Filter::OUTDATED).is_some_and(|pending| pending.is_halted)
    }

    pub fn is_settled(&self, observed: &Observed, settle: Duration) -> bool {
        self.get(observed, Filter::OUTDATED).is_none_or(|it| it.still_since.elapsed() >= settle)
    }

    /// `tried` has each session with the process that it had before the roll.
    pub fn learn(
        &mut self,
        tried: &HashMap<String, Option<i32>>,
        rows: &[Row],
        broken_programs: &[String],
    ) {
        for ((name, filter), pending) in &mut self.0 {
            // The values are not to blame for a program, and are tried again once that has changed.
            if let Some(before) =
                tried.get(name).filter(|_| filter.outdated || broken_programs.is_empty())
            {
                let after = rows.iter().filter(|row| row.name == *name).map(|row| row.pid);
                pending.tried.extend(after.chain([*before]));
            }
            pending.is_halted |= pending.program.iter().any(|it| broken_programs.contains(it));
        }
    }
}
