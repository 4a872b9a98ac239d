//! `switch`: one more layer over the picked agents' sources, for good.

use crate::{
    failure::Result,
    model::{Admission, FlagUse, Pick, Purpose, Reading, Report, Request},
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
    carry_out(cx, &fleet, Vec::new()).await
}
