//! What an agent is called when nobody names it.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::{Located, Running};
use crate::{
    argv::is_interactive_shell,
    control::PaneId,
    store::{Secrets, is_name_character},
    tmux::Pane,
};

pub struct Namer {
    taken: HashSet<String>,
    /// How many agents each tmux session holds.
    agents: HashMap<String, HashSet<PaneId>>,
}

impl Namer {
    /// `more` are the panes that are about to be adopted.
    pub fn new<'a>(known: impl Iterator<Item = &'a Located>, more: &[Rc<Pane>]) -> Self {
        let mut namer = Self { taken: HashSet::new(), agents: HashMap::new() };
        let mut panes = more.to_vec();
        for located in known {
            namer.taken.insert(located.name().to_owned());
            panes.extend(located.pane.clone());
        }
        for pane in panes {
            namer.agents.entry(pane.session().to_owned()).or_default().insert(pane.id);
        }
        namer
    }

    /// The window's name if the operator chose one; else the tmux session's, or the folder's where
    /// that is a number or is shared. It is made unique.
    pub fn name(&mut self, running: &Running, pane: &Pane, secrets: &Secrets) -> String {
        let session = pane.session();
        let is_shared = self.agents.get(session).is_some_and(|panes| panes.len() > 1);
        let folder = running.cwd.file_name().unwrap_or_default().to_string_lossy();
        let says_nothing =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_digit() || byte == b' ');
        // With `automatic-rename` off for all, a window stays named after its first program.
        let window = &pane.window;
        let is_program = *window == running.job.root.name || is_interactive_shell(&[window.into()]);
        let wishes = [
            Some(&**window).filter(|_| !says_nothing(window) && !is_program),
            Some(session).filter(|_| !is_shared && !says_nothing(session)),
            Some(&*folder),
        ];
        // A program can put anything into a window's name.

        let is_clear = |wish: &&str| !secrets.are_in(wish);
        let wish = wishes.into_iter().flatten().find(is_clear).unwrap_or_default();
        let pieces: Vec<_> =
            wish.split(|c| !is_name_character(c)).filter(|piece| !piece.is_empty()).collect();
        let clean = pieces.join("-");
        let stem = format!(
            "{:.80}",
            Some(clean.trim_start_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("agent")
        );
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| self.taken.insert(name.clone()))
            .unwrap_or_default()
    }
}
