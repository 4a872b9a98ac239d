//! `stop`.

use futures_util::{StreamExt, stream};

use crate::{
    failure::Result,
    model::Report,
    observe::{Sources, observe_settled},
    plan::{Choice, Why},
    roll::{Context, stop::Stopper},
    tmux::Tmux,
};

pub async fn stop(cx: Context<'_>, names: &[String], forget: bool) -> Result<Report> {
    let _lock = cx.site.lock().await?;
    let mut now = observe_settled(cx.site, cx.settings).await?;
    let names = names.iter().map(|name| Ok(now.named(name)?.name().to_owned()));
    let choice = Choice::of(names.collect::<Result<Vec<_>>>()?, Why::Named);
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
    let stop_all = async |tmux: Option<&Tmux>| {
        let stopper = Stopper::new(cx, &now, tmux, forget);
        let rows = stream::iter(&chosen).map(|observed| stopper.stop(observed)).buffered(32);
        rows.inspect(|row| cx.progress.row(row)).collect().await
    };
    let rows = match now
        .facts
        .as_ref()
        .filter(|_| chosen.iter().any(|observed| observed.pane().is_some()))
    {
        Some(facts) => {
            cx.site.tmux.connected(facts, async |tmux| stop_all(Some(tmux)).await).await?
        }
        None => stop_all(None).await,
    };
    Ok(Report { rows, must_finish: true, ..Report::default() })
}
