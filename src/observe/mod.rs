//! Every read of tmux, `/proc`, the sources and the agents' files. Nothing here changes anything.
//!
//! A [`look`] answers a [`Request`] with a whole [`Fleet`]: `find` says what runs where, `values` what
//! each should hold, and `behind` how it differs. What only a restart needs, a [`WayBack`], is read
//! by `back` for those that are to be restarted.

mod back;
mod behind;
mod complete;
mod find;
mod fleet;
mod here;
mod observed;
mod values;

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

pub use back::{Conversation, Launch, Prospects, Resume, WayBack, places::place_of, remember};
pub use behind::{StartFiles, leftovers, stale_causes};
pub use complete::Wanted;
pub use find::{
    Life, Running, TYPED_VARIABLE, TYPING_SECONDS, command::find_program, locate::agents, sessions,
    work_shown,
};
pub use fleet::Fleet;
use futures_util::future::join_all;
pub use here::{remembered_source, replaced_source, session_here};
pub use observed::Observed;
use tokio::time::{Instant, sleep, timeout};
pub use values::{
    Basis, Expected, Holder, ProjectTools, Retired, Sources, handed_before, sources,
    sources::{no_source, read_usable, spelled_out},
};

use self::{
    back::places,
    complete::complete,
    find::{Located, Scene, roster::Roster, survey::Survey},
};
use crate::{
    control::DEADLINE,
    failure::Result,
    model::{Elsewhere, FlagUse, Placing, Purpose, Reading, Request, Seat, Settings, Skip, Tally},
    process::Table,
    site::Site,
    tmux::{Tmux, meanwhile, screens},
};

pub async fn look(site: &Site, settings: &Settings, request: &Request) -> Result<Fleet> {
    look_with(site, settings, request, async |wanted| Sources::default().with(wanted).await).await
}

/// For a caller that follows the sources itself.
pub async fn look_with(
    site: &Site,
    settings: &Settings,
    request: &Request,
    read: impl AsyncFnOnce(Wanted) -> Sources,
) -> Result<Fleet> {
    if request.purpose != Purpose::Show {
        let roster = settled_roster(site, settings, request).await?;
        if request.pick.idle.is_some() {
            screens::read(
                &site.tmux,
                &Vec::from_iter(roster.members.iter().filter_map(|it| it.pane.clone())),
            )
            .await;
        }
        return complete(chosen(roster, settings, request)?, settings, request, read).await;
    }
    let survey = Survey::quick(site, settings).await?;
    let named = survey.named_panes();
    let fleet = async {
        let roster = chosen(Roster::of(survey, &site.state, settings), settings, request)?;
        let ids: HashSet<_> = named.iter().map(|pane| pane.id).collect();
        let agents = roster.members.iter().filter(|it| it.agent().is_some());
        let others: Vec<_> = agents
            .filter_map(|it| it.pane.clone())
            .filter(|pane| !ids.contains(&pane.id))
            .collect();
        meanwhile(screens::read(&site.tmux, &others), complete(roster, settings, request, read))
            .await
            .1
    };
    meanwhile(screens::read(&site.tmux, &named), fleet).await.1
}

/// What the records alone say, for when tmux does not answer or must not be asked.
pub async fn look_at_records(site: &Site, settings: &Settings, request: &Request) -> Result<Fleet> {
    let roster = Roster::of(Survey::without_tmux(site, settings), &site.state, settings);
    let read = async |wanted: Wanted| Sources::default().with(wanted).await;
    complete(chosen(roster, settings, request)?, settings, request, read).await
}

/// Looks again after a roll, and counts each agent against the source that it had `before`. A file
/// may have been rotated again meanwhile, and a command is not asked twice.
pub async fn recount(site: &Site, settings: &Settings, before: &Fleet, reading: Reading) -> Tally {
    let request = Request {
        flag: FlagUse::Ignored,
        reading: reading.min(Reading::Quietly),
        ..Request::default()
    };
    let fleet = async {
        let mut roster =
            chosen(settled_roster(site, settings, &request).await?, settings, &request)?;
        let used: HashMap<_, _> = before.everyone().map(|old| (old.name(), &old.session)).collect();
        for Located { session, .. } in &mut roster.members {
            if let Some(old) = used.get(session.name()) {
                (session.source, session.handover) = (old.source.clone(), old.handover.clone());
            }
        }
        complete(roster, settings, &request, async |wanted| {
            before.sources.on_demand().with(wanted).await
        })
        .await
    };
    let unchecked = || Tally { unchecked: before.sessions().count(), ..Tally::default() };
    fleet.await.map_or_else(
        |_| unchecked(),
        |fleet| Tally { shells: fleet.stale_shells(), ..fleet.tally() },
    )
}

/// The other servers by name, each as a `refresh` of all would find it. `None` did not answer.
pub async fn look_elsewhere(
    site: &Site,
    settings: &Settings,
    here: &Fleet,
    request: &Request,
) -> Vec<(String, Option<Fleet>)> {
    let is_for_all = !request.pick.is_narrowed() && request.flag != FlagUse::Ignored;
    let look = async |other: Site| {
        let request = Request {
            purpose: Purpose::Show,
            flag: if is_for_all { FlagUse::Given } else { FlagUse::Ignored },
            fallback: remembered_source(site, settings),
            ..Request::default()
        };
        let read = async |wanted: Wanted| here.sources.on_demand().with(wanted).await;
        let fleet =
            timeout(Duration::from_secs(3), look_with(&other, settings, &request, read)).await;
        (other.name(), fleet.ok().and_then(Result::ok))
    };
    join_all(site.others().into_iter().map(look)).await
}

/// Those of [`look_elsewhere`] that an all-clear must name.
pub async fn behind_elsewhere(
    site: &Site,
    settings: &Settings,
    here: &Fleet,
    request: &Request,
) -> Vec<Elsewhere> {
    let count = |(name, fleet): (_, Option<Fleet>)| Elsewhere {
        name,
        behind: fleet.map(|it| it.tally().behind.len()),
    };
    let all = look_elsewhere(site, settings, here, request).await;
    all.into_iter().map(count).filter(|server| server.behind != Some(0)).collect()
}

/// One agent of a fleet, with its pane and screen as they are now, among the processes of `table`.
pub async fn look_again(
    observed: &Observed,
    tmux: &Tmux,
    table: Rc<Table>,
) -> Result<Observed, Skip> {
    let mut again = observed.clone();
    again.located.scene = Rc::new(Scene { table, ..Scene::clone(&observed.scene) });
    if let Some(pane) =
        observed.wanted_seat.as_ref().map_or(observed.pane().map(|pane| pane.id), Seat::pane)
    {
        let pane =
            tmux.pane_with_screen(pane).await.map_err(|error| Skip::Halted(error.to_string()))?;
        again.located.pane = Some(pane.ok_or(Skip::NotRunning)?);
    }
    Ok(again)
}

async fn settled_roster(site: &Site, settings: &Settings, request: &Request) -> Result<Roster> {
    let deadline = Instant::now() + DEADLINE;
    let is_unsettled = |it: &Located| match request.purpose {
        Purpose::Note | Purpose::Show => false,
        Purpose::Start(Placing::InPlace) if places::awaits_shell(it) => true,
        Purpose::Stop | Purpose::Wake | Purpose::Start(_) => it.is_launching(),
    };
    loop {
        let roster = Roster::of(Survey::take(site, settings).await?, &site.state, settings);
        if !roster.members.iter().any(is_unsettled) || Instant::now() > deadline {
            return Ok(roster);
        }
        sleep(Duration::from_millis(100)).await;
    }
}

fn chosen(mut roster: Roster, settings: &Settings, request: &Request) -> Result<Roster> {
    roster.admit(settings, request)?;
    roster.choose_sources(settings, request)?;
    Ok(roster)
}
