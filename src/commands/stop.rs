//! `stop`.

use futures_util::{StreamExt, stream};

use crate::{
    failure::Result,
    model::Report,
    observe::{Sources, observe_settled},
    plan::{Choice, Why},
    roll::{Context, stop::Stopper},
};

/// With no `names` it stops every session that runs, and with `forget` drops the others too.
pub async fn stop(cx: Context<'_>, names: &[String], forget: bool) -> Result<Report> {
    let _lock = cx.site.lock().await?;
    let mut now = observe_settled(cx.site, cx.settings).await?;
    let all = now
        .sessions
        .iter()
        .filter(|observed| names.is_empty() && (forget || observed.running().is_some()));
    let named = names.iter().map(|name| now.named(name)).collect::<Result<Vec<_>>>()?;
    let choice =
        Choice::of(all.chain(named).map(|observed| observed.name().to_owned()), Why::Named);
    cx.site.state.claim()?;
    // Only a source tells which words of a command may be stored, but that is worth no prompt.
    let mut sources = Sources::default();
    let own = now
        .sessions
        .iter()
        .filter(|observed| choice.has(observed))
        .filter_map(|observed| observed.session.source.as_ref());
    sources.read(own.filter(|source| !source.is_on_demand())).await;
    now.compare(&sources);
    let chosen: Vec<_> = now.sessions.iter().filter(|observed| choice.has(observed)).collect();
    cx.progress.expect(&chosen.iter().map(|observed| observed.name()).collect::<Vec<_>>());
    if chosen.iter().any(|observed| observed.pane().is_some()) {
        cx.site.tmux.connect().await?;
    }
    let stopper = Stopper::new(cx, &now, forget);
    let rows = stream::iter(&chosen).map(|observed| stopper.stop(observed)).buffered(32);
    let rows = rows.inspect(|row| cx.progress.row(row)).collect().await;
    Ok(Report { rows, must_finish: true, ..Report::default() })
}
