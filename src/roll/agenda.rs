//! The steps of one roll, and all that must hold before the first of them begins.

use std::collections::HashMap;

use super::{checks, keys, tools::Context};
use crate::{
    failure::{Failure, Result},
    harness::at_one_moment,
    model::{Goal, Row, Skip},
    observe::{Fleet, WayBack},
    plan::{Step, wish},
    tmux::screens,
};

pub struct Agenda<'a> {
    pub steps: Vec<Step<'a>>,
    /// A row for each agent that gets no step.
    pub rows: Vec<Row>,
}

impl<'a> Agenda<'a> {
    /// Plans for each agent that needs anything.
    pub async fn of(cx: Context<'_>, fleet: &'a Fleet, mut rows: Vec<Row>) -> Result<Self> {
        let wishes =
            Vec::from_iter(fleet.sessions().filter_map(|it| Some((it, wish(it, cx.options)?))));
        if cx.options.dry_run {
            let panes = Vec::from_iter(wishes.iter().filter_map(|(it, _)| it.pane.clone()));
            screens::read(&cx.site.tmux, &panes).await;
        }
        let mut steps = Vec::new();
        at_one_moment(|| {
            let twins = if wishes.is_empty() { HashMap::new() } else { fleet.twins() };
            for (observed, wish) in wishes {
                let is_alone =
                    twins.get(observed.name()).map_or(Ok(()), |pid| Err(Skip::InUse(*pid)));
                let plan = |()| {
                    Step::new(observed, WayBack::read(cx.settings, observed, None), cx.options)
                };
                match wish.and(is_alone).and_then(plan) {
                    Ok(step) => steps.push(step),
                    Err(skip) => rows.push(observed.skipped(skip)),
                }
            }
        });
        if cx.options.goal == Goal::Start {
            if let Some(row) = rows.first().filter(|row| row.is_named && steps.is_empty()) {
                let cause = format!("{} cannot be started", row.name);
                return Err(Failure::refusal(cause, row.why.detail()));
            }
            // Windows are made in the order that they had.
            steps.sort_by_key(|step| step.record.place.as_ref().map(|it| (it.window, it.pane)));
        }
        Ok(Self { steps, rows })
    }

    /// Checks the server, asks the operator and tries the keys. Nothing is touched yet.
    pub async fn vet(&mut self, cx: Context<'_>, fleet: &Fleet) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        if let Some(facts) = &fleet.facts {
            checks::server(cx, fleet, facts).await?;
        }
        if !cx.options.dry_run {
            self.confirm(cx).await?;
        }
        self.skip_rejected(cx).await?;
        checks::verify(cx, &self.steps).await
    }

    async fn confirm(&self, cx: Context<'_>) -> Result<()> {
        let previews = self.steps.iter().map(|step| step.preview(cx.options));
        let plan = Vec::from_iter(previews.chain(self.rows.clone()));
        let declined = || Failure::refusal("the plan was declined", "nothing was touched");
        cx.progress.confirm(&plan).await.then_some(()).ok_or_else(declined)
    }

    async fn skip_rejected(&mut self, cx: Context<'_>) -> Result<()> {
        let (rejections, mut first) = (keys::try_new(cx, &mut self.steps).await, None);
        for step in std::mem::take(&mut self.steps) {
            match rejections.among(&step) {
                Some(names) => {
                    self.rows.push(step.observed.skipped(Skip::KeyRejected(names.clone())));
                    first.get_or_insert(names);
                }
                None => self.steps.push(step),
            }
        }
        let Some(names) = first.filter(|_| self.steps.is_empty()) else { return Ok(()) };
        let cause = format!("the provider rejects the new {names}, so nothing was stopped");
        Err(Failure::refusal(cause, "correct it in the source"))
    }

    pub fn names(&self) -> Vec<&str> {
        let stepping = self.steps.iter().map(|step| step.observed.name());
        stepping.chain(self.rows.iter().map(|row| &*row.name)).collect()
    }
}
