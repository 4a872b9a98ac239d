//! The closing count of a roll.

use std::collections::HashMap;

use crate::fleet::{
    report::{Outcome, Report},
    roll::Setting,
    sources::Sources,
    status::Drift,
    survey::Place,
};

impl Setting<'_> {
    /// Puts the rows in the fleet's order, and counts who is still stale, in this roll or not.
    pub fn conclude(&self, report: &mut Report, sources: &Sources) {
        let mut rows: HashMap<_, _> =
            report.rows.drain(..).map(|row| (row.name.clone(), row)).collect();
        for seen in &self.survey.sessions {
            let row = rows.remove(seen.name());
            let is_stale = match &row {
                Some(row) if !matches!(row.outcome, Outcome::Skipped | Outcome::WouldRestart) => {
                    (row.outcome != Outcome::Unverified && !row.may_be_running)
                        .then_some(!row.stale.is_empty())
                }
                _ => match seen.running().filter(|running| running.main.process.is_alive()) {
                    Some(running) => {
                        let wanted =
                            sources.wanted(self.fleet, &seen.session, running.env.as_ref());
                        wanted
                            .and_then(|wanted| Drift::of(running, &wanted))
                            .map(|drift| !drift.names().is_empty())
                    }
                    None => (!matches!(seen.place, Place::Disputed(_))).then_some(false),
                },
            };
            report.still_stale += usize::from(is_stale == Some(true));
            report.unchecked += usize::from(is_stale.is_none());
            report.rows.extend(row);
        }
        let mut unknown: Vec<_> = rows.into_values().collect();
        unknown.sort_by(|a, b| a.name.cmp(&b.name));
        report.rows.extend(unknown);
    }
}
