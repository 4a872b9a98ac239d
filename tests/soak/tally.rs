//! How often each fault landed and each act was done, and where in the roll.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;

use crate::act::Act;
use crate::fault::Fault;
use crate::moment::Stage;
use crate::operator::When;

const COLUMNS: [(&str, Stage); 6] = [
    ("planning", Stage::Planning),
    ("connecting", Stage::Connecting),
    ("agent down", Stage::AgentDown),
    ("between", Stage::Between),
    ("closing", Stage::Closing),
    ("throughout", Stage::Throughout),
];

/// A round that passed every check.
pub struct Played {
    pub fault: Fault,
    /// `None` if the roll had ended before its fault.
    pub stage: Option<Stage>,
    pub acts: Vec<(Act, When)>,
    /// What the checks had to work on, which shows that none of them was idle.
    pub seen: Vec<&'static str>,
}

#[derive(Default)]
pub struct Tally {
    /// The rolls that passed every check. One with no stage had ended before its fault.
    passed: BTreeMap<(Fault, Option<Stage>), u64>,
    acts: BTreeMap<(Act, When), u64>,
    seen: BTreeMap<&'static str, u64>,
    pub failures: u64,
}

impl Tally {
    pub fn count(&mut self, Played { fault, stage, acts, seen }: Played) {
        acts.into_iter().for_each(|act| *self.acts.entry(act).or_default() += 1);
        seen.into_iter().for_each(|what| *self.seen.entry(what).or_default() += 1);
        *self.passed.entry((fault, stage)).or_default() += 1;
        if stage.is_some() && self.landed().is_multiple_of(100) {
            println!("{} faulted rolls passed", self.landed());
        }
    }

    /// Gives how many rolls had passed by then.
    pub fn count_failure(&mut self) -> u64 {
        self.failures += 1;
        self.landed()
    }

    pub fn landed(&self) -> u64 {
        self.sum(|_, stage| stage.is_some())
    }

    fn sum(&self, counts: impl Fn(Fault, Option<Stage>) -> bool) -> u64 {
        let counted = self.passed.iter().filter(|((fault, stage), _)| counts(*fault, *stage));
        counted.map(|(_, rolls)| rolls).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let headings = COLUMNS.map(|(heading, _)| format!("{heading:>12}")).concat();
        writeln!(out, "{:12}{:>7}{:>8}{headings}", "fault", "rolls", "landed")?;
        for &fault in Fault::value_variants() {
            let rolls = self.sum(|kind, _| kind == fault);
            let at = |stage| self.sum(|kind, at| (kind, at) == (fault, stage));
            let stages = COLUMNS.map(|(_, stage)| format!("{:12}", at(Some(stage)))).concat();
            writeln!(out, "{fault:12}{rolls:7}{:8}{stages}", rolls - at(None))?;
        }
        writeln!(out, "\n{:15}{:>8}{:>8}{:>8}", "act", "before", "during", "after")?;
        for &act in Act::value_variants() {
            let [before, during, after] = [When::Before, When::During, When::After]
                .map(|when| self.acts.get(&(act, when)).unwrap_or(&0));
            writeln!(out, "{act:15}{before:8}{during:8}{after:8}")?;
        }
        writeln!(out)?;
        for (what, times) in &self.seen {
            writeln!(out, "{times:7} {what}")?;
        }
        write!(out, "\n{} faulted rolls passed and {} failed", self.landed(), self.failures)
    }
}
