//! Children that detached from an agent, and so outlive its restart with the values it had.

use crate::{env::Environment, model::Leftover, observe::values::Expected, process::Process};

/// Those of `detached` that hold a retired value. `old` is the environment that they were born of.
pub fn holding_retired(
    detached: &[Process],
    expected: &Expected,
    old: Option<&Environment>,
) -> Vec<Process> {
    let retired = old.map(|old| expected.retired(old)).unwrap_or_default();
    let holds_one = |held: Environment| {
        let is_copy = |(_, value): (_, &crate::env::Secret)| {
            retired.iter().any(|(_, old)| old.appears_in(value.expose()))
        };
        !expected.retired(&held).is_empty() || held.iter().any(is_copy)
    };
    detached
        .iter()
        .copied()
        .filter(|process| process.environment().is_some_and(holds_one))
        .collect()
}

pub fn name(processes: &[Process]) -> Vec<Leftover> {
    processes
        .iter()
        .filter_map(|process| process.stat())
        .map(|stat| Leftover { pid: stat.pid(), name: stat.name })
        .collect()
}

pub fn describe(leftovers: &[Leftover]) -> String {
    leftovers
        .iter()
        .map(|leftover| format!("{} (pid {})", leftover.name, leftover.pid))
        .collect::<Vec<_>>()
        .join(", ")
}
