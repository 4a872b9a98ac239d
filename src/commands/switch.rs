//! `switch`: one more layer over the picked agents' sources, for good.

use crate::{
    failure::Result,
    model::{Admission, FlagUse, Outcome, Pick, Purpose, Reading, Report, Request},
    observe::remember,
    roll::{Context, carry_out},
};

/// With no source flag, the layer is taken off.
pub async fn switch(cx: Context<'_>, pick: Pick) -> Result<Report> {
    let _lock = cx.lock().await?;
    let (admission, flag, reading) = (Admission::Picked, FlagUse::Switch, Reading::Picked);
    let fleet = cx
        .look(&Request {
            purpose: Purpose::Stop,
            pick,
            admission,
            flag,
            reading,
            ..Request::default()
        })
        .await?;
    let mut report = carry_out(cx, &fleet, Vec::new()).await?;
    let sleepers =
        fleet.picked().filter(|it| it.is_asleep() && it.session.switch != it.session.record.switch);
    for sleeper in sleepers.filter(|_| !cx.options.dry_run) {
        let mut record = sleeper.session.record.clone();
        remember::switch(&mut record, sleeper);
        cx.site.state.save(&record).await?;
        let row = sleeper.row(Outcome::Asleep);
        cx.progress.row(&row);
        report.rows.push(row);
    }
    Ok(report)
}
