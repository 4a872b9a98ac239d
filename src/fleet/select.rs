//! Which sessions a `restart` is about.

use std::collections::HashSet;

use super::survey::{Seen, Survey};
use crate::failure::Result;

#[derive(Debug, Clone)]
pub enum Selector {
    All,
    Stale,
    /// Those of these names that are stale, and no other session at all.
    StaleAmong(HashSet<String>),
    /// An unknown name is a refusal; an unknown work item is only a row.
    Named {
        names: Vec<String>,
        work_items: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Selection {
    pub selector: Selector,
    pub except: Vec<String>,
}

/// Why a session is in a roll.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Named,
    All,
    IfStale,
    /// An earlier roll of it was cut off.
    Unfinished,
}

pub(super) struct Selected<'a> {
    pub sessions: Vec<(&'a Seen, Reason)>,
    pub unregistered: Vec<String>,
    /// Whether it is about every session, and so also about those whose records were not found.
    pub is_whole: bool,
}

impl Selection {
    pub fn is_by_drift(&self) -> bool {
        matches!(self.selector, Selector::Stale | Selector::StaleAmong(_))
    }

    pub(super) fn apply<'a>(&self, survey: &'a Survey) -> Result<Selected<'a>> {
        // A mistyped `--except` would restart the very session that it was meant to protect.
        let names_of = |names: &[String]| {
            names
                .iter()
                .map(|name| survey.named(name).map(Seen::name))
                .collect::<Result<HashSet<_>>>()
        };
        let except = names_of(&self.except)?;
        let (mut named, mut unregistered) = (HashSet::new(), Vec::new());
        if let Selector::Named { names, work_items } = &self.selector {
            named = names_of(names)?;
            for item in work_items {
                match survey.get(item) {
                    Some(seen) => drop(named.insert(seen.name())),
                    None => unregistered.push(item.clone()),
                }
            }
        }
        let reason = |seen: &Seen| match &self.selector {
            _ if except.contains(seen.name()) => None,
            Selector::All => Some(Reason::All),
            Selector::Stale => Some(Reason::IfStale),
            Selector::StaleAmong(names) => names.contains(seen.name()).then_some(Reason::IfStale),
            Selector::Named { .. } if named.contains(seen.name()) => Some(Reason::Named),
            Selector::Named { .. } => {
                seen.session.record.is_interrupted().then_some(Reason::Unfinished)
            }
        };
        let sessions =
            survey.sessions.iter().filter_map(|seen| Some((seen, reason(seen)?))).collect();
        Ok(Selected {
            sessions,
            unregistered,
            is_whole: matches!(self.selector, Selector::All | Selector::Stale),
        })
    }
}
