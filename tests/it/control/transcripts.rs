//! What six real versions of tmux said, replayed with no tmux at all.

#[path = "../../../fixtures/transcripts/scenarios.rs"]
mod scenarios;

use std::collections::BTreeSet;

use loop_tmux::control::{
    Client, ClientOptions, Entry, Frame, Message, Notification, Replay, Transcript,
};
use scenarios::Step;

use super::{decode, notifications};
use crate::support::Lagging;

const VERSIONS: [&str; 6] = ["3.2a", "3.3a", "3.4", "3.5a", "3.6a", "3.7c"];

fn entries(version: &str, name: &str) -> Vec<Entry> {
    let root = env!("CARGO_MANIFEST_DIR");
    let file = std::fs::read(format!("{root}/fixtures/transcripts/{version}/{name}.jsonl"));
    Transcript::new(&file.unwrap()[..]).collect::<Result<_, _>>().unwrap()
}

fn received(version: &str, name: &str) -> Vec<u8> {
    let bytes = |entry: Entry| match entry.message {
        Message::Received(bytes) => bytes,
        Message::Sent(_) => Vec::new(),
    };
    entries(version, name).into_iter().flat_map(bytes).collect()
}

/// The text of each reply or error, and all that came unasked.
async fn replay(version: &str, name: &str, chunk: usize) -> (Vec<String>, Vec<Frame>) {
    let replay = Replay::new(entries(version, name)).chunked(chunk);
    let (client, mut frames) = Client::new(Lagging::new(replay), ClientOptions::default());
    let (mut replies, mut unasked) = (Vec::new(), Vec::new());
    for step in scenarios::steps(name, version) {
        if let Step::Send(command) = step {
            let reply = client.run(command).await;
            replies.push(reply.map_or_else(|error| error.to_string(), |reply| reply.text()));
        }
    }
    while let Some(frame) = frames.recv().await {
        unasked.push(frame);
    }
    (replies, unasked)
}

/// Every version gives these replies, whether they come whole or a byte at a time.
async fn assert_replies(name: &str, wanted: &[&str]) {
    for version in VERSIONS {
        for chunk in [usize::MAX, 1] {
            assert_eq!(replay(version, name, chunk).await.0, wanted, "{version}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_roll_replays() {
    assert_replies("roll", &["", "", "", "%0 on", "", "", ""]).await;
}

#[tokio::test(start_paused = true)]
async fn a_spawn_replays() {
    assert_replies("spawn", &["$2 %2", ""]).await;
}

#[tokio::test(start_paused = true)]
async fn each_error_reaches_the_command_that_caused_it() {
    let wanted = [
        "tmux refused: can't find pane: %99",
        "tmux refused: can't find pane: %98",
        "tmux refused: parse error: unknown command: no-such-command",
        "fine",
        "",
    ];
    assert_replies("error", &wanted).await;
}

#[tokio::test(start_paused = true)]
async fn hook_noise_is_in_no_reply() {
    assert_replies("hook-noise", &["%0\n%0", "fine", ""]).await;
    for version in VERSIONS {
        let (_, unasked) = replay(version, "hook-noise", 1).await;
        let failed = |frame: &&Frame| matches!(frame, Frame::Block(block) if block.failed);
        assert_eq!(unasked.iter().filter(failed).count(), 2, "{version}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_dies_fails_the_command_in_flight() {
    assert_replies("server-dies", &["fine", "the connection to tmux closed"]).await;
}

fn keyword(notification: &Notification) -> String {
    serde_json::to_value(notification).unwrap()["notification"].as_str().unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn every_notification_of_each_version_is_understood() {
    for version in VERSIONS {
        let mut wanted: BTreeSet<_> =
            notifications::table().iter().map(|(_, notification)| keyword(notification)).collect();
        if !scenarios::has_messages(version) {
            let later = ["config-error", "message", "paste-buffer-changed", "paste-buffer-deleted"];
            wanted.retain(|keyword| !later.contains(&keyword.as_str()));
        }
        let (replies, unasked) = replay(version, "notifications", 1).await;
        assert!(replies.iter().all(String::is_empty), "{version}: {replies:?}");
        let seen = unasked.iter().filter_map(|frame| match frame {
            Frame::Notification(notification) => Some(keyword(notification)),
            _ => None,
        });
        assert_eq!(seen.collect::<BTreeSet<_>>(), wanted, "{version}");
    }
}

#[test]
fn every_transcript_decodes_the_same_when_split_at_any_byte() {
    for version in VERSIONS {
        for name in scenarios::NAMES {
            let stream = received(version, name);
            let whole = decode([&stream[..]]).unwrap();
            let unknown =
                |frame: &&Frame| matches!(frame, Frame::Notification(Notification::Unknown { .. }));
            assert_eq!(whole.iter().find(unknown), None, "{version} {name}");
            for at in 0..stream.len() {
                let split = decode([&stream[..at], &stream[at..]]).unwrap();
                assert_eq!(split, whole, "{version} {name}, at {at}");
            }
        }
    }
}
