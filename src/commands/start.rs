//! `start`: a new session, or those that are down brought back on their conversations.

use crate::{
    failure::Result,
    model::{Admission, FlagUse, NewCommand, Pick, Placing, Purpose, Reading, Report, Request},
    observe::recount,
    roll::{Context, carry_out},
};

/// With no name, this starts every session that was lost with its server.
pub async fn start(
    cx: Context<'_>,
    pick: Pick,
    command: NewCommand,
    placing: Placing,
) -> Result<Report> {
    let (admission, flag) = if pick.is_by_name() {
        (Admission::Start(command), FlagUse::Given)
    } else {
        Default::default()
    };
    let purpose = Purpose::Start(placing);
    let request =
        Request { purpose, pick, admission, flag, reading: Reading::Picked, ..Request::default() };
    let _lock = cx.lock().await?;
    let fleet = cx.look(&request).await?;
    fleet.require_some(fleet.picked(), &request.pick)?;
    fleet.picked().try_for_each(|observed| cx.site.state.check_replaceable(observed.name()))?;
    let report = carry_out(cx, &fleet, Vec::new()).await?;
    let is_incomplete = request.pick.is_everyone() && !fleet.damaged.is_empty();
    let tally = recount(cx.site, cx.settings, &fleet, request.reading).await;
    Ok(Report { is_incomplete, tally, ..report })
}
