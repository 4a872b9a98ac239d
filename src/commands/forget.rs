//! `forget`: lets go of sessions, and leaves their processes alone.

use crate::{
    failure::{Failure, Result},
    observe::observe,
    roll::{Context, release},
    tmux::Tmux,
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
    let release_all = async |tmux: Option<&Tmux>| -> Result<()> {
        for observed in &chosen {
            release(cx, observed, tmux).await?;
        }
        Ok(())
    };
    let facts =
        now.facts.as_ref().filter(|_| chosen.iter().any(|observed| observed.pane().is_some()));
    cx.site.tmux.perhaps_connected(facts, release_all).await??;
    Ok(chosen.iter().map(|observed| observed.name().to_owned()).collect())
}
