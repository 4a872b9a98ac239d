//! `exec`: a command of the operator's, on the current values for its folder.

use crate::{
    env::Environment,
    failure::{Failure, Result},
    model::{Progress, Settings},
    observe::{Expected, Holder, Sources, session_here},
    site::Site,
};

/// The caller's environment, as a session would get it.
pub async fn environment(
    site: &Site,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Environment> {
    let (session, mut sources) = (session_here(site, settings).await?, Sources::default());
    sources.read(&session.source).await;
    session.source.iter().try_for_each(|source| sources.require(source))?;
    progress.warn_all(&sources.warnings());
    let holder = Holder {
        folder: &settings.caller.cwd,
        held: Some(&settings.caller.env),
        put_by: None,
        is_recorded: false,
        agent: None,
        replaces_login: true,
    };
    let expected = Expected::new(&session, &sources, &holder);
    if let Some(skip) = expected.obstacle() {
        return Err(Failure::refusal("the values are not known", skip));
    }
    Ok(expected.declared_over(settings.caller.env.clone()))
}
