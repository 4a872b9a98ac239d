//! The holders that run: processes, and tmux's own environments.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

use super::{Hideout, Hunt, Trove, name_of};
use crate::{
    argv::{is_interactive_shell, quote},
    control::{
        PaneId, {self},
    },
    harness::Agent,
    process::{Process, Stat, Table},
    site::Site,
    tmux::{environments, panes},
};

const TMUX_SERVER: &str = "tmux: server";

/// Each pane by its first process, with the flag that picks its server unless that is this run's.
type Panes = HashMap<i32, (PaneId, String)>;

impl Hunt<'_> {
    pub(super) async fn through_processes(&mut self, site: &Site) {
        let table = Table::read();
        let own: Vec<_> = table
            .all()
            .filter(|stat| stat.process.is_this_users() && Some(stat.process) != Process::own())
            .collect();
        let servers = own
            .iter()
            .filter(|stat| stat.name == TMUX_SERVER)
            .flat_map(|stat| stat.process.sockets());
        let mut panes = Panes::new();
        for socket in BTreeSet::from_iter(servers.chain([site.tmux.server.socket().into()])) {
            if let Err(error) = self.through_server(site, &socket, &mut panes).await {
                self.audit.unread.push(format!("the tmux server at {}: {error}", socket.display()));
            }
        }
        own.into_iter().for_each(|stat| self.through_process(stat, &table, &panes));
    }

    async fn through_server(
        &mut self,
        here: &Site,
        socket: &PathBuf,
        all: &mut Panes,
    ) -> Result<(), control::Error> {
        let (site, flag) = (here.at(socket.clone()), format!(" -S {}", quote(socket)));
        let (_, panes) = panes::list(&site.tmux).await?;
        let for_loop = if socket == here.tmux.server.socket() { "" } else { &flag };
        all.extend(
            panes.iter().filter_map(|pane| Some((pane.pid?, (pane.id, for_loop.to_owned())))),
        );
        for it in environments::read(&site.tmux, &panes).await? {
            if self.retired.find(it.shown.expose().as_encoded_bytes()).is_some() {
                let scope =
                    it.session.as_ref().map_or("-g".into(), |(_, pane)| format!("-t {pane}"));
                let cure = format!("run `tmux{flag} set-environment {scope} -u {}`", it.name);
                let path = Some(socket.display().to_string());
                self.audit.holders.push(Trove {
                    kind: Hideout::Tmux,
                    place: it.place(),
                    name: Some(it.name),
                    path,
                    cure,
                    ..Trove::default()
                });
            }
        }
        Ok(())
    }

    fn through_process(&mut self, stat: &Stat, table: &Table, panes: &Panes) {
        let (process, pid) = (stat.process, stat.pid());
        let (argv, env) = (process.argv(), process.environment().unwrap_or_default());
        if !argv.is_empty() && process.is_sealed() {
            self.audit.unread.push(format!(
                "the environment of {} (pid {pid}) is closed to other processes",
                stat.name
            ));
        }
        let agent = self
            .settings
            .harnesses
            .all()
            .iter()
            .find_map(|harness| Some((harness, harness.recognise(&argv)?)));
        if let Some(((harness, line), cwd)) = agent.as_ref().zip(process.cwd()) {
            self.add_places_of(
                &harness.name,
                &Agent {
                    arguments: &harness.flags.parse(&line.args),
                    ..Agent::next(&cwd, &env, table)
                },
            );
        }
        let variables = self.retired.holders(&env);
        let typed = argv.iter().find_map(|word| self.retired.find(word.as_encoded_bytes()));
        let Some(name) = variables.first().cloned().map(Some).or(typed.map(name_of)) else {
            return;
        };

        let pane = table.lineage(pid).find_map(|it| panes.get(&it.pid()));
        let (kind, cure) = match (agent, pane) {
            (Some(_), Some((_, server))) if typed.is_none() && server.is_empty() => {
                (Hideout::Agent, "run `loop refresh`".into())
            }
            (Some(_), Some((_, server))) if typed.is_none() => {
                (Hideout::Agent, format!("run `command loop{server} refresh`"))
            }
            (Some((harness, _)), _) => (
                Hideout::Agent,
                format!("quit it, and resume it under `loop exec -- {}`", harness.programs[0]),
            ),
            _ if is_interactive_shell(&argv) => {
                let removals: String =
                    variables.iter().map(|name| format!(" -u {}", quote(name))).collect();
                (Hideout::Shell, format!("at its prompt, run `exec env{removals} \"$SHELL\"`"))
            }
            _ if stat.name == TMUX_SERVER => (
                Hideout::Process,
                "no new pane gets this copy, which ends only with the server; revoke the key"
                    .into(),
            ),
            _ => (Hideout::Process, format!("run `kill {pid}`, and start it again on the new key")),
        };
        self.audit.holders.push(Trove {
            kind,
            name,
            pid: Some(pid),
            pane: pane.map(|(id, _)| *id),
            path: None,
            cure,
            place: stat.name.clone(),
        });
    }
}
