//! A client whose other end is played by the test.

use loop_tmux::control::{Client, ClientOptions, Frames};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};

use crate::support::Lagging;

/// tmux's end of the stream.
pub struct Scripted {
    stream: BufReader<DuplexStream>,
    blocks: u32,
}

impl Scripted {
    pub fn connect() -> (Client, Frames, Self) {
        Self::connect_with(ClientOptions::default())
    }

    pub fn connect_with(options: ClientOptions) -> (Client, Frames, Self) {
        let (ours, theirs) = duplex(1 << 16);
        let (client, frames) = Client::new(Lagging::new(ours), options);
        (client, frames, Self { stream: BufReader::new(theirs), blocks: 0 })
    }

    /// The next line that the client sent, with its line end. Empty once the client has gone.
    pub async fn hear(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).await.unwrap();
        line
    }

    pub async fn say(&mut self, lines: &str) {
        self.stream.write_all(lines.replace('\n', "\r\n").as_bytes()).await.unwrap();
    }

    pub async fn reply(&mut self, body: &str) {
        self.block(1, body, "%end").await;
    }

    pub async fn refuse(&mut self, body: &str) {
        self.block(1, body, "%error").await;
    }

    /// `flags` is 1 for a reply and 0 for a hook's output.
    pub async fn block(&mut self, flags: u32, body: &str, closer: &str) {
        self.blocks += 3;
        let guard = format!("1700000000 {} {flags}", self.blocks);
        self.say(&format!("%begin {guard}\n{body}{closer} {guard}\n")).await;
    }
}
