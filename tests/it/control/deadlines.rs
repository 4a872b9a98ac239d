//! A silent server is an error, and a slow one is not. The clock is paused.

use std::time::Duration;

use loop_tmux::control::{Client, ClientOptions, DEADLINE, Error};
use tokio::io::{AsyncWriteExt, duplex};
use tokio::time::{Instant, sleep};

use super::{print, scripted::Scripted};
use crate::support::Lagging;

#[tokio::test(start_paused = true)]
async fn an_idle_connection_never_times_out_and_a_command_gets_ten_seconds() {
    let (client, _frames, mut tmux) = Scripted::connect();
    sleep(DEADLINE * 100).await;
    let began = Instant::now();
    let error = client.run(print("a")).await.unwrap_err();
    assert_eq!(began.elapsed(), Duration::from_secs(10));
    assert_eq!(error.to_string(), "tmux did not answer within 10 s");

    // A late reply could be taken for another command's, so the connection is over.
    assert!(matches!(client.run(print("b")).await, Err(Error::Timeout(_))));
    assert_eq!([tmux.hear().await, tmux.hear().await], ["display-message -p \"a\"\n", ""]);
}

#[tokio::test(start_paused = true)]
async fn each_reply_gives_the_next_one_a_full_deadline() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let replies: Vec<_> = (0..5).map(|_| client.run(print("a"))).collect();
    for reply in replies {
        sleep(DEADLINE / 2).await;
        tmux.reply("a\n").await;
        assert_eq!(reply.await.unwrap().text(), "a");
    }
}

#[tokio::test(start_paused = true)]
async fn neither_noise_nor_further_commands_put_the_deadline_off() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let began = Instant::now();
    let oldest = client.run(print("a"));
    sleep(DEADLINE / 2).await;
    tmux.say("%sessions-changed\n").await;
    tmux.block(0, "", "%end").await;
    let _newer = client.run(print("b"));
    assert!(matches!(oldest.await, Err(Error::Timeout(_))));
    assert_eq!(began.elapsed(), DEADLINE);
}

#[tokio::test(start_paused = true)]
async fn a_lagging_reply_counts_only_if_it_beats_the_chosen_deadline() {
    for (lag, in_time) in [(2, true), (4, false)] {
        let mut options = ClientOptions::default();
        options.deadline = Duration::from_secs(3);
        let (ours, mut tmux) = duplex(1024);
        let (client, _frames) = Client::new(Lagging::by(ours, Duration::from_secs(lag)), options);
        let began = Instant::now();
        let reply = client.run(print("a"));
        tmux.write_all(b"%begin 1 2 1\n%end 1 2 1\n").await.unwrap();
        assert_eq!(reply.await.is_ok(), in_time);
        assert_eq!(began.elapsed(), Duration::from_secs(lag.min(3)));
    }
}
