//! `exec`: a command of the operator's, on the current values for its folder.

use crate::{
    env::Environment,
    failure::{Failure, Result},
    model::{Progress, Settings, Site, Skip},
    observe::{Expected, Holder, Sources, observe, sources::session_here},
};

/// The caller's environment, as a session would get it.
pub async fn environment(
    site: &Site,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Environment> {
    let (session, mut sources) = (session_here(&site.state, settings)?, Sources::default());
    if session.deployment.is_some() && session.rule().is_none() {
        // the-loop's panes may show it.
        observe(site, settings).await?;
    }
    sources.read(&session.source).await;
    session.source.iter().try_for_each(|source| sources.require(source))?;
    progress.warn_all(&sources.warnings());
    let holder = Holder {
        folder: &settings.caller.cwd,
        held: Some(&settings.caller.env),
        is_recorded: false,
    };
    let expected = Expected::new(&session, &sources, &holder);
    if expected.lacks_rule {
        return Err(Failure::refusal("the values are not known", Skip::UnknownRule));
    }
    Ok(expected.declared_over(settings.caller.env.clone()))
}
