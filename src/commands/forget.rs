//! `forget`: lets go of sessions, and leaves their processes alone.

use crate::{
    failure::{Failure, Result},
    model::{FlagUse, Pick, Picked, Reading, Request},
    roll::{
        Context,
        step::upkeep::{note_quits, release},
    },
};

/// Gives the names of the sessions.
pub async fn forget(cx: Context<'_>, pick: Pick) -> Result<Vec<String>> {
    let _lock = cx.lock().await?;
    let request =
        Request { pick, flag: FlagUse::Ignored, reading: Reading::Nothing, ..Request::default() };
    let fleet = cx.look(&request).await?;
    if let Some(found) = fleet.found().find(|it| it.picked == Picked::ByName) {
        return Err(Failure::refusal(
            format!("{} is not managed", found.name()),
            "there is nothing to forget",
        ));
    }
    if let Some(sleeper) = fleet.picked().find(|it| it.is_asleep()) {
        return Err(Failure::refusal(
            format!("{} is asleep, and only its record can wake it", sleeper.name()),
            "run `loop wake` on it first",
        ));
    }
    let (theirs, ours): (Vec<_>, Vec<_>) =
        fleet.picked().partition(|it| it.session.registration.is_some());
    if let Some(theirs) = theirs.iter().find(|it| it.picked == Picked::ByName) {
        return Err(Failure::refusal(
            format!("{} is in the-loop's registry", theirs.name()),
            "close it there",
        ));
    }
    for observed in &ours {
        release(cx.site, observed).await?;
    }
    note_quits(cx.site, &fleet).await;
    Ok(ours.iter().map(|observed| observed.name().to_owned()).collect())
}
