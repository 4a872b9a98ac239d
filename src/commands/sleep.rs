//! `sleep` and `wake`: a restart with a pause in the middle.

use crate::{
    failure::Result,
    model::{Admission, FlagUse, Goal, Options, Pick, Purpose, Reading, Report, Request},
    observe::Fleet,
    roll::{Context, carry_out},
    store::Tuning,
};

pub async fn sleep(cx: Context<'_>, pick: Pick) -> Result<Report> {
    let _lock = cx.lock().await?;
    let (admission, flag, reading) = (Admission::Picked, FlagUse::Given, Reading::Picked);
    let request =
        Request { purpose: Purpose::Stop, pick, admission, flag, reading, ..Request::default() };
    put_to_sleep(cx, &cx.look(&request).await?).await
}

/// The caller holds the lock. Nobody is waited for, since a busy agent is not one to put to sleep.
pub async fn put_to_sleep(cx: Context<'_>, fleet: &Fleet) -> Result<Report> {
    let tuning =
        Tuning { refresh_daemons: Some(false), ..cx.options.tuning.clone().without_waiting() };
    let options = Options { goal: Goal::Sleep, tuning, ..cx.options.clone() };
    carry_out(Context { options: &options, ..cx }, fleet, Vec::new()).await
}

/// Wakes that come at once take turns, and the later finds the agent awake.
pub async fn wake(cx: Context<'_>, pick: Pick) -> Result<Report> {
    let tuning = Tuning {
        canary: Some(false),
        ..cx.options.tuning.clone().or(&cx.settings.config.restart).thorough()
    };
    let options = Options { goal: Goal::Wake, is_patient: true, tuning, ..cx.options.clone() };
    let cx = Context { options: &options, ..cx };
    let _lock = cx.lock().await?;
    let request =
        Request { purpose: Purpose::Wake, pick, reading: Reading::Picked, ..Request::default() };
    carry_out(cx, &cx.look(&request).await?, Vec::new()).await
}
