use tokio_util::sync::CancellationToken;

use crate::{
    failure::{Failure, Result},
    model::{Options, Progress, Settings, Site},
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

impl Context<'_> {
    /// For waits that come before anything is touched.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let interrupted = || Err(Failure::refusal("interrupted", "nothing was touched"));
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(interrupted)
    }
}
