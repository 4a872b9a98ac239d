//! `watch --sleep-after`: agents that have been idle that long, and that nobody has in view, go to sleep.

use std::{collections::HashMap, time::Duration};

use futures_util::FutureExt;
use tokio::time::Instant;

use super::{Watch, auto::Rolling};
use crate::{
    commands::sleep::put_to_sleep, model::Pick, observe::Fleet, process::Process, store::Role,
};

/// How long an agent that was spared is left in peace.
const RESPITE: Duration = Duration::from_secs(60);

/// When each process was last tried.
#[derive(Default)]
pub struct Bedtime(HashMap<Process, Instant>);

impl Bedtime {
    /// The sleep of those that are due, if any are; and how soon to look again.
    pub fn consider<'a>(
        &mut self,
        watch: &'a Watch<'_>,
        now: &Fleet,
        after: Duration,
    ) -> (Option<Rolling<'a>>, Duration) {
        self.0.retain(|_, tried| tried.elapsed() < RESPITE);
        let hidden = now.sessions().filter(|it| it.pane().is_some_and(|pane| !pane.is_shown));
        let idle =
            hidden.filter_map(|it| Some((it.name(), it.running()?.main.process, it.idle_time()?)));
        let (due, later): (Vec<_>, Vec<_>) = idle
            .filter(|(_, process, _)| !self.0.contains_key(process))
            .partition(|(.., idle)| *idle >= after);
        let pause = later
            .iter()
            .map(|(.., idle)| after - *idle)
            .min()
            .unwrap_or(after)
            .max(Duration::from_secs(1));
        if due.is_empty() {
            return (None, pause);
        }
        let Ok(Some(lock)) = watch.cx.site.try_lock(Role::Roll) else {
            return (None, Duration::from_secs(1));
        };
        self.0.extend(due.iter().map(|(_, process, _)| (*process, Instant::now())));
        let only = Some(due.iter().map(|(name, ..)| (*name).to_owned()).collect());
        let pick = Pick { only, idle: Some(after), hidden: true, ..Pick::default() };
        let slept = watch.act(lock, pick, now.sources().clone(), put_to_sleep);
        let sleep = slept.map(|report| {
            watch.cx.progress.warn_all(report.err().map(|failure| failure.to_string()).as_slice());
            None
        });
        (Some(sleep.boxed_local()), pause)
    }
}
