//! How often each fault landed, and where in the roll.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;

use crate::fault::Fault;
use crate::moment::Stage;

const COLUMNS: [(&str, Stage); 6] = [
    ("planning", Stage::Planning),
    ("connecting", Stage::Connecting),
    ("agent down", Stage::AgentDown),
    ("between", Stage::Between),
    ("closing", Stage::Closing),
    ("throughout", Stage::Throughout),
];

#[derive(Default)]
pub struct Tally {
    /// The rolls that passed every check. One with no stage had ended before its fault.
    passed: BTreeMap<(Fault, Option<Stage>), u64>,
    pub failures: u64,
}

impl Tally {
    pub fn count(&mut self, fault: Fault, stage: Option<Stage>) {
        *self.passed.entry((fault, stage)).or_default() += 1;
        if stage.is_some() && self.landed().is_multiple_of(100) {
            println!("{} faulted rolls passed", self.landed());
        }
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
        write!(out, "\n{} faulted rolls passed and {} failed", self.landed(), self.failures)
    }
}
