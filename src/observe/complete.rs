//! From who is where to a whole fleet: sources are read, and everyone is compared with theirs.

use std::collections::{BTreeMap, HashSet};

use super::{
    Expected, Fleet, Holder, Observed, Retired, Sources, StartFiles,
    back::{places, remember},
    find::{
        Located,
        naming::Namer,
        roster::Roster,
        {self},
    },
};
use crate::{
    env::{Secret, Source},
    failure::Result,
    harness::at_one_moment,
    model::{FlagUse, Membership, Picked, Purpose, Reading, Request, Settings},
    secrecy,
    store::{Origin, Record},
};

/// The sources that a look would have, each with whether it is worth a password prompt.
pub type Wanted<'a> = BTreeMap<&'a Source, bool>;

pub(super) async fn complete(
    Roster { members, setting }: Roster,
    settings: &Settings,
    request: &Request,
    read: impl AsyncFnOnce(Wanted) -> Sources,
) -> Result<Fleet> {
    let files: Vec<_> =
        at_one_moment(|| members.iter().map(|it| StartFiles::of(settings, it)).collect());
    let is_starting = |it: &Located| {
        it.is_picked()
            && (matches!(request.purpose, Purpose::Start(_))
                || (request.purpose == Purpose::Wake && it.is_asleep()))
    };
    let is_recorded = |flag: &&Source| {
        members.iter().any(|it| {
            request.flag == FlagUse::Switch
                || ((it.is_new() || is_starting(it))
                    && it.session.record.source.as_ref() == Some(flag))
        })
    };
    let to_record =
        settings.given_source.as_ref().filter(is_recorded).filter(|_| {
            request.purpose != Purpose::Show && !matches!(request.flag, FlagUse::Over(_))
        });
    // A command that holds a secret is refused before it is run, and one that spells a value out after.
    to_record.iter().try_for_each(|flag| Sources::default().check_storable(flag))?;
    let mut wanted = Wanted::from_iter(to_record.map(|flag| (flag, true)));
    for (member, files) in members.iter().zip(&files) {
        let is_due = is_starting(member)
            || (member.is_live() && (member.is_picked() || member.life.is_restarting()));
        let may_prompt = match request.reading {
            Reading::Nothing => continue,
            Reading::Quietly => false,
            Reading::Joining => member.is_new(),
            Reading::Outdated => {
                is_due && !member.is_found() && (member.is_owed() || !files.causes.is_empty())
            }
            Reading::Picked => {
                (is_due && (!member.is_found() || request.purpose == Purpose::Show))
                    || member.is_new()
            }
            Reading::Everyone => true,
        };
        for source in member.session.source.iter().chain(&member.session.switch) {
            *wanted.entry(source).or_default() |= may_prompt;
        }
    }
    // With nobody to compare it with, a broken default is still told of.
    if request.reading >= Reading::Picked
        && (request.reading == Reading::Everyone || !wanted.values().any(|it| *it))
    {
        let may_prompt = request.reading == Reading::Everyone || request.purpose == Purpose::Stop;
        settings
            .default_source()
            .into_iter()
            .for_each(|it| *wanted.entry(it).or_default() |= may_prompt);
    }
    let sources = read(wanted).await;
    to_record.iter().try_for_each(|flag| sources.check_storable(flag))?;
    for member in members.iter().filter(|it| it.is_live() || is_starting(it)) {
        Holder::of(member).follow_tools(settings, &member.session, &sources).await;
    }
    let with_expected = |member: Located| {
        let holder = Holder {
            replaces_login: member.is_picked() && request.replaces_logins,
            ..Holder::of(&member)
        };
        let mut expected = Expected::new(&member.session, &sources, &holder);
        expected.absent.extend(request.unset.iter().filter(|_| member.is_picked()).cloned());
        (member, expected)
    };
    let (mut agents, retired): (Vec<_>, _) = at_one_moment(|| {
        let members: Vec<_> = members.into_iter().map(with_expected).collect();
        let retired = Retired::follow(
            setting.stored_values.as_deref().unwrap_or_default(),
            settings,
            &sources,
            &members,
        );
        let observed =
            |((member, expected), files)| Observed::new(member, files, expected, &retired);
        (members.into_iter().zip(files).map(observed).collect(), retired)
    });
    for agent in agents
        .iter_mut()
        .filter(|it| request.pick.behind.is_some_and(|filter| !it.behind.has(filter)))
    {
        agent.located.picked = Picked::No;
    }
    give_clear_names(&mut agents);
    for new in agents.iter_mut().filter(|it| it.is_new() && request.purpose != Purpose::Show) {
        let record = remember::record(settings, new, new.last_conversation());
        new.located.session.record = Record { names: new.expected.names_to_record(), ..record };
    }
    if let Purpose::Start(placing) = &request.purpose {
        let mut taken = HashSet::new();
        for agent in agents.iter_mut().filter(|it| it.is_picked()) {
            agent.wanted_seat = places::wanted_seat(agent, placing, &mut taken)?;
        }
    }
    Ok(Fleet { setting, agents, sources, retired })
}

/// Only a source shows that a window's name is a value, and a record of 0.1.0 may be named after a key.
fn give_clear_names(agents: &mut [Observed]) {
    let mut namer = None;
    for at in 0..agents.len() {
        let it = &agents[at];
        let is_chosen = it.session.record.origin != Origin::Adopted || it.former_name.is_some();
        let is_secret = || {
            secrecy::is_in(it.name())
                || (it.membership != Membership::Managed
                    && it.pane().is_some_and(|pane| !pane.window.is_empty())
                    && it.secrets(None).are_in(it.name()))
        };
        let Some((running, pane)) =
            it.running().zip(it.pane()).filter(|_| !is_chosen && is_secret())
        else {
            continue;
        };
        let namer =
            namer.get_or_insert_with(|| Namer::new(agents.iter().map(|it| &it.located), &[]));
        let name = namer.name(running, pane, &it.secrets(None));
        let Observed { located, expected, .. } = &mut agents[at];
        expected.ours.set(find::SESSION_VARIABLE, Secret::new(&name));
        located.former_name = Some(std::mem::replace(&mut located.session.record.name, name));
        if located.membership == Membership::Managed {
            located.membership = Membership::Amended;
        }
    }
}
