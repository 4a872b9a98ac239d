//! Sources for commands that are about no agent in particular.

use std::collections::BTreeSet;

use super::{
    find::{roster::Roster, sessions, survey::Survey},
    values::{
        choose::{Reach, assign, common_source, shared_source},
        sources::no_source,
    },
};
use crate::{
    env::Source,
    failure::{Failure, Result},
    model::{Session, Settings},
    site::Site,
    store::{Origin, Record},
};

fn recorded(site: &Site, settings: &Settings) -> Vec<Session> {
    let mut all = sessions::read(&site.state, settings).all;
    all.iter_mut().for_each(|session| assign(settings, session, "/".as_ref(), None, None));
    all
}

/// The session that would run in the caller's folder.
pub async fn session_here(site: &Site, settings: &Settings) -> Result<Session> {
    let (cwd, mut rule) = (&settings.caller.cwd, None);
    if settings.own_deployment.as_ref().is_some_and(|deployment| deployment.rule.is_none()) {
        // the-loop's panes may show it.
        let survey = Survey::take(site, settings)
            .await
            .unwrap_or_else(|_| Survey::without_tmux(site, settings));
        rule = Roster::of(survey, &site.state, settings).setting.rule;
    }
    let base = match &settings.given_source {
        None if settings.default_source().is_none() => {
            sole_source(settings, &recorded(site, settings)).map(Some)
        }
        // `init` passes its flag on for every folder, so that takes the default's place.
        given => Ok(given.clone()),
    };
    let mut session = sessions::of_record(settings, Record::new("", Origin::Started, "", cwd));
    assign(
        settings,
        &mut session,
        cwd,
        rule,
        base.iter().flatten().next().map(|it| (it, Reach::Default)),
    );
    if session.source.is_some() { Ok(session) } else { Err(base.err().unwrap_or_else(no_source)) }
}

fn sole_source(settings: &Settings, sessions: &[Session]) -> Result<Source> {
    let mut own: BTreeSet<_> = sessions.iter().filter_map(|it| it.record.source.clone()).collect();
    match (shared_source(settings, sessions.iter()), own.pop_first(), own.pop_first()) {
        (Some(only), ..) | (_, Some(only), None) => Ok(only),
        (_, Some(one), Some(other)) => Err(Failure::refusal(
            format!("the agents have several sources, such as {one} and {other}"),
            "choose one with --env-file or --env-command",
        )),
        (_, None, _) => Err(no_source()),
    }
}

/// The source that was given for every agent of this server.
pub fn remembered_source(site: &Site, settings: &Settings) -> Option<Source> {
    shared_source(settings, recorded(site, settings).iter())
}

/// The source that a watcher's flag stands in for. A session that comes later with another keeps that.
pub fn replaced_source(site: &Site, settings: &Settings, adopts: bool) -> Result<Option<Source>> {
    let is_default = |it: &&Session| it.record.follows_default() && it.own_source.is_some();
    common_source(recorded(site, settings).iter().filter(|it| !adopts || is_default(it)))
}
