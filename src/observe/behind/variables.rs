//! How the values that an agent uses differ from its source.

use std::collections::BTreeMap;

use crate::{
    env::Environment,
    harness::{Agent, Daemon, Harness, Override},
    model::{Cause, Ignored},
    observe::{Retired, values::Expected},
};

/// `agent` is `None` for a plain command.
pub fn stale_causes(
    expected: &Expected,
    retired: &Retired,
    held: &Environment,
    agent: Option<(Agent, &Harness)>,
) -> Vec<Cause> {
    let mut own = expected.differences(held);
    let Some((agent, harness)) = agent else {
        return Vec::from_iter((!own.is_empty()).then_some(Cause::Variables(own)));
    };
    // A shim that is named after its agent may hand that other values than it has itself. A child
    // that was only about to run another program has become that by the time it is looked at again.
    let inner = agent.processes.iter().skip(1).filter_map(|process| {
        let differences = expected.differences(&process.environment()?);
        (!differences.is_empty() && harness.recognise(&process.argv()).is_some())
            .then_some(differences)
    });
    own.extend(inner.take(own.is_empty().into()).flatten());
    let mut ignored = ignored_by(harness, &agent, expected);
    own.retain(|difference| !ignored.iter().any(|ignored| *ignored.name() == difference.name));
    let texts = if retired.is_empty() { Vec::new() } else { harness.key_texts(&agent) };
    for (file, text) in texts {
        let value = retired
            .find(text.expose().as_encoded_bytes())
            .filter(|_| !ignored.iter().any(|it| *it.file() == file));
        ignored.extend(value.map(|value| Ignored::InFile { name: value.name.clone(), file }));
    }
    let daemon = harness.daemon_of(&agent).and_then(|Daemon { process, .. }| {
        let differences = expected.differences(&process.environment()?);
        (!differences.is_empty()).then_some(Cause::Daemon(process.pid, differences))
    });
    let own = (!own.is_empty()).then_some(Cause::Variables(own));
    own.into_iter().chain(ignored.into_iter().map(Cause::Ignored)).chain(daemon).collect()
}

/// The declared values that an agent would not use, even if it held them.
fn ignored_by(harness: &Harness, agent: &Agent, expected: &Expected) -> Vec<Ignored> {
    let winners: BTreeMap<_, _> =
        harness.overrides(agent).into_iter().map(|set| (set.name.clone(), set)).collect();
    let differing = winners.into_values().filter(|set| {
        expected.covers(&set.name) && expected.values.get(&set.name) != Some(&set.value)
    });
    let refused = harness
        .hooks
        .refused_key(agent)
        .filter(|(name, _)| expected.values.get(name) == agent.env.get(name));
    (differing.map(|Override { name, file, .. }| Ignored::Overridden { name, file }))
        .chain(refused.map(|(name, file)| Ignored::Refused { name: name.into(), file }))
        .collect()
}
