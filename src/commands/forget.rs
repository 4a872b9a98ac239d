//! `forget`: lets go of sessions, and leaves their processes alone.

use crate::{
    failure::{Failure, Result},
    observe::observe,
    roll::{Context, release},
};

/// Gives the names of the sessions.
pub async fn forget(cx: Context<'_>, names: &[String]) -> Result<Vec<String>> {
    let _lock = cx.site.lock().await?;
    let now = observe(cx.site, cx.settings).await?;
    let mut chosen = names.iter().map(|name| now.named(name)).collect::<Result<Vec<_>>>()?;
    chosen.sort_by_key(|observed| observed.name());
    chosen.dedup_by_key(|observed| observed.name());
    if let Some(theirs) = chosen.iter().find(|observed| observed.session.registration.is_some()) {
        return Err(Failure::refusal(
            format!("{} is in the-loop's registry", theirs.name()),
            "close it there",
        ));
    }
    for observed in &chosen {
        release(cx, observed).await?;
    }
    Ok(chosen.iter().map(|observed| observed.name().to_owned()).collect())
}
