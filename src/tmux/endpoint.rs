use super::{COMMANDS, Tmux, paste};
use crate::{
    control::{Connect, Connection, Facts, Frames, Recorder, Server},
    env::Environment,
    failure::Result,
};

/// A tmux server, running or not, and the way that `loop` connects to it.
pub struct Endpoint {
    pub server: Server,
    pub recorder: Option<Recorder>,
}

impl Endpoint {
    fn options(&self) -> Connect {
        let mut options = Connect::default();
        options.client.recorder = self.recorder.clone();
        options
    }

    pub async fn connect(&self, facts: &Facts) -> Result<(Connection, Frames)> {
        facts.check(&COMMANDS)?;
        let (connection, frames) = self.server.connect(facts, self.options()).await?;
        // Another `loop` may be tidying too, and a broken connection fails the work itself.
        let _ = paste::discard_abandoned(&Tmux::of(&connection)).await;
        Ok((connection, frames))
    }

    /// Connects for the length of `work`.
    pub async fn connected<T>(
        &self,
        facts: &Facts,
        work: impl AsyncFnOnce(&Tmux) -> T,
    ) -> Result<T> {
        let (connection, _) = self.connect(facts).await?;
        let result = work(&Tmux::of(&connection)).await;
        connection.close().await;
        Ok(result)
    }

    /// The same where there may be no server, or no need of one.
    pub async fn perhaps_connected<T>(
        &self,
        facts: Option<&Facts>,
        work: impl AsyncFnOnce(Option<&Tmux>) -> T,
    ) -> Result<T> {
        match facts {
            Some(facts) => self.connected(facts, async |tmux| work(Some(tmux)).await).await,
            None => Ok(work(None).await),
        }
    }

    /// Starts a server on `env`, and connects to it.
    pub async fn start(&self, env: &Environment) -> Result<Connection> {
        let variables = env.expose().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(self.server.start(variables, self.options()).await?.0)
    }
}

/// Does `work` while tmux answers a plain `call`. The call is put under way first, since `work` may
/// not pause before it is done.
pub async fn meanwhile<A, B>(
    call: impl Future<Output = A>,
    work: impl Future<Output = B>,
) -> (A, B) {
    tokio::join!(biased; call, async {
        tokio::task::yield_now().await;
        work.await
    })
}
