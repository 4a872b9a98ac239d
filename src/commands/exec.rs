//! `exec`: a command of the operator's, on the source's current values.

use crate::{
    env::Environment,
    failure::Result,
    model::{Progress, Settings, Site},
    observe::{Expected, Sources, sessions, sources::sole_source},
    store::record::{Origin, Record},
};

/// The caller's environment, as a session would get it.
pub async fn environment(
    site: &Site,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Environment> {
    let (source, mut sources) = (sole_source(&site.state, settings)?, Sources::default());
    sources.read([&source]).await;
    sources.require(&source)?;
    progress.warn_all(&sources.warnings());
    let record = Record {
        source: settings.given_source.clone(),
        ..Record::new("", Origin::Started, "", "")
    };
    let declared = Some(&source).zip(sources.declared(&source));
    let expected = Expected::new(&sessions::of_record(settings, record), declared, None);
    Ok(expected.declared_over(settings.caller.env.clone()))
}
