//! All that the steps of one roll share.

use std::{cell::OnceCell, rc::Rc};

use super::{
    Context, Keyboards,
    launcher::{Channel, Ticket},
    own_program::runnable,
};
use crate::{
    failure::{Failure, Result},
    observe::Fleet,
    process::{Census, Process},
    tmux::Tmux,
};

pub struct Tools<'a> {
    pub cx: Context<'a>,
    pub fleet: &'a Fleet,
    pub tmux: &'a Tmux,
    pub server: Option<Process>,
    pub channel: Channel,
    pub keyboards: Keyboards<'a>,
    pub census: Census,
    /// A failure of the disk or of tmux, after which no agent may be stopped.
    pub failure: OnceCell<Failure>,
}

impl<'a> Tools<'a> {
    pub fn new(cx: Context<'a>, fleet: &'a Fleet) -> Result<Self> {
        let channel = Channel::open().map_err(|error| {
            Failure::refusal(
                format!("cannot open the launcher's socket: {error}"),
                "check the limit on open files",
            )
        })?;
        Ok(Self {
            cx,
            fleet,
            tmux: &cx.site.tmux,
            server: fleet.scene.server,
            channel,
            keyboards: Keyboards::new(&cx.site.tmux),
            census: Census::new(Rc::clone(&fleet.scene.table), fleet.taken),
            failure: OnceCell::new(),
        })
    }

    /// `loop`'s file is looked at each time, since an upgrade may reach it at any moment.
    pub async fn ticket(&self, name: &str) -> Result<Ticket, String> {
        let program = runnable(&self.cx.settings.caller.program).await;
        let program =
            program.map_err(|error| format!("loop cannot be run ({error}); install it again"))?;
        Ok(self.channel.issue(&program, &self.cx.site.state.record_path(name)))
    }
}
