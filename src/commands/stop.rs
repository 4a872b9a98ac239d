//! `stop`.

use futures_util::{StreamExt, stream};

use crate::{
    failure::Result,
    model::{Pick, Picked, Purpose, Report, Request},
    observe::{Observed, look},
    roll::{
        Context,
        step::{stop::Stopper, upkeep::upkeep},
    },
};

/// Of those that are picked among others it stops the ones that run, and with `forget` drops the rest too.
pub async fn stop(cx: Context<'_>, pick: Pick, forget: bool) -> Result<Report> {
    let _lock = cx.lock().await?;
    let request = Request { purpose: Purpose::Stop, ..Request::for_acting_on(pick) };
    let fleet = look(cx.site, cx.settings, &request).await?;

    let is_due = |it: &Observed| {
        it.is_picked() && (forget || it.picked == Picked::ByName || it.life.occupant().is_some())
    };
    cx.site.state.claim()?;
    upkeep(cx, &fleet, |it| is_due(it) && !it.is_new()).await?;
    let chosen: Vec<_> = fleet.sessions().filter(|it| is_due(it)).collect();
    cx.progress.expect(&chosen.iter().map(|observed| observed.name()).collect::<Vec<_>>());
    if chosen.iter().any(|observed| observed.pane().is_some()) {
        cx.site.tmux.connect().await?;
    }
    let stopper = Stopper::new(cx, &fleet, forget)?;
    let rows = stream::iter(&chosen).map(|observed| stopper.stop(observed)).buffered(32);
    let rows: Vec<_> = rows.inspect(|row| cx.progress.row(row)).collect().await;

    Ok(Report {
        is_incomplete: rows.iter().any(|row| row.why.skip.is_some()),
        rows,
        ..Report::default()
    })
}
