use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    failure::{Failure, Result},
    model::{Goal, Options, Progress, Request, Settings},
    observe::{Fleet, look},
    site::{Held, Site},
    store::Role,
};

/// What a command that changes sessions works with. Nothing in it changes but `cancel`.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub site: &'a Site,
    pub settings: &'a Settings,
    pub options: &'a Options,
    pub progress: &'a dyn Progress,
    pub cancel: &'a CancellationToken,
}

impl<'a> Context<'a> {
    /// The right to change sessions and records, which a dry run does not need.
    pub async fn lock(&self) -> Result<Option<Held<'a>>> {
        let patiently = async {
            let mut waits = 0;
            loop {
                match self.site.try_lock(if self.options.goal == Goal::Wake {
                    Role::Wake
                } else {
                    Role::Roll
                })? {
                    Some(lock) => break Ok(lock),
                    None => {
                        waits += 1;
                        if waits == 60 {
                            self.progress.remark("Waiting for another loop command to end.".into());
                        }
                        sleep(Duration::from_millis(50)).await;
                    }
                }
            }
        };
        match self.options {
            Options { dry_run: true, .. } => Ok(None),
            Options { is_patient: true, .. } => self.unless_cancelled(patiently).await.map(Some),
            _ => self.site.lock().await.map(Some),
        }
    }

    /// Looks at the fleet, and passes on what could not be read.
    pub async fn look(&self, request: &Request) -> Result<Fleet> {
        let fleet = self.unless_cancelled(look(self.site, self.settings, request)).await?;
        self.progress.warn_all(&fleet.warnings());
        Ok(fleet)
    }

    /// For waits that come before anything is touched.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let interrupted = || Err(Failure::refusal("interrupted", "nothing was touched"));
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(interrupted)
    }
}
