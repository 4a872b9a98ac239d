//! Reading a recording, and playing it to the real client.

use std::time::Duration;

use loop_tmux::control::{Client, ClientOptions, Command, Entry, Message, Replay, Transcript};
use tokio::{io::AsyncReadExt, time::timeout};

use crate::support::Lagging;

const HEADER: &str = r#"{"format":"loop-recording","version":1}"#;
const SENT: &str = r#"{"ms":3,"sent":"set \"KEY=<private>\" \"a\""}"#;
const RECEIVED: &str = r#"{"ms":4,"received":"%begin 1 2 1\n\u00ff\n%end 1 2 1\n"}"#;
const END: &str = r#"{"ms":5,"end":true}"#;

fn entries(lines: &[&str]) -> Vec<Entry> {
    Transcript::new(lines.join("\n").as_bytes()).collect::<Result<_, _>>().unwrap()
}

fn client(lines: &[&str]) -> Client {
    Client::new(Lagging::new(Replay::new(entries(lines))), ClientOptions::default()).0
}

fn set(name: &str, argument: &str) -> Command {
    Command::new("set").assignment(name, "hush").arg(argument)
}

#[test]
fn a_recording_survives_a_byte_order_mark_blank_lines_and_windows_line_ends() {
    let read = entries(&[&format!("\u{feff}{HEADER}\r"), "\r", RECEIVED, END, ""]);
    let [entry] = &read[..] else { panic!("{read:?}") };
    assert_eq!((entry.line, entry.ms), (3, 4));
    assert_eq!(entry.message, Message::Received(b"%begin 1 2 1\n\xff\n%end 1 2 1\n".into()));
}

#[test]
fn damage_is_the_last_item_and_has_its_line_number() {
    let table: [(&[&str], &str); 9] = [
        (&[], "line 1: this is not the header of a recording in UTF-8"),
        (
            &[r#"{"format":"other","version":1}"#],
            "line 1: this is not the header of a recording in UTF-8",
        ),
        (
            &[r#"{"format":"loop-recording","version":2}"#],
            "line 1: format version 2 needs a newer program",
        ),
        (&[HEADER, SENT], "line 3: the recording is cut off before its end mark"),
        (&[HEADER, SENT, &RECEIVED[..30]], "line 3: the line is cut off"),
        (&[HEADER, "", "hush", SENT, END], "line 3: the line is damaged"),
        (&[HEADER, r#"{"ms":1,"hush":1}"#, END], "line 2: the line is damaged"),
        (
            &[HEADER, r#"{"ms":1,"received":"☃"}"#, END],
            "line 2: the line holds a character that is no byte",
        ),
        (&[HEADER, END, SENT], "line 3: text follows the end mark"),
    ];
    for (lines, wanted) in table {
        let mut read: Vec<_> = Transcript::new(lines.join("\n").as_bytes()).take(9).collect();
        assert_eq!(read.pop().unwrap().unwrap_err().to_string(), wanted);
        assert!(read.iter().all(Result::is_ok), "{wanted}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_value_matches_a_private_one() {
    let reply = client(&[HEADER, SENT, RECEIVED, END]).run(set("KEY", "a")).await.unwrap();
    assert_eq!(reply.lines, [b"\xff"]);
}

#[tokio::test(start_paused = true)]
async fn another_command_fails_with_the_difference_and_without_the_value() {
    let table = [
        (set("KEY", "b"), r#"set "KEY=<private>" "b""#),
        (set("OTHER", "a"), r#"set "<private>" "a""#),
        (set("KEY", "a").arg("more"), r#"set "KEY=<private>" "a" "more""#),
        (Command::new("set"), "set"),
    ];
    for (command, sent) in table {
        let error = client(&[HEADER, SENT, RECEIVED, END]).run(command).await.unwrap_err();
        let recorded = r#"set "KEY=<private>" "a""#;
        assert_eq!(
            error.to_string(),
            format!("line 2 of the recording differs\n  recorded: {recorded}\n  sent:     {sent}")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_beyond_the_recording_says_so() {
    let error = client(&[HEADER, END]).run(Command::new("more")).await.unwrap_err();
    assert_eq!(error.to_string(), "the recording holds no more commands\n  sent:     more");
}

#[tokio::test(start_paused = true)]
async fn neither_a_reply_nor_the_end_comes_before_its_command() {
    let empty = r#"{"ms":1,"received":""}"#;
    for lines in [&[HEADER, SENT, RECEIVED, END][..], &[HEADER, empty, SENT, END]] {
        let mut replay = Replay::new(entries(lines));
        assert!(timeout(Duration::from_secs(1), replay.read_u8()).await.is_err());
    }
}

#[tokio::test]
async fn a_chunked_replay_gives_no_more_than_its_chunk() {
    let mut replay = Replay::new(entries(&[HEADER, RECEIVED, END])).chunked(3);
    assert_eq!(replay.read(&mut [0; 64]).await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn pipelined_commands_replay_and_the_connection_ends_with_the_recording() {
    let client = client(&[HEADER, SENT, SENT, RECEIVED, SENT, RECEIVED, RECEIVED, END]);
    let (first, second) = (client.run(set("KEY", "a")), client.run(set("KEY", "a")));
    assert_eq!(first.await.unwrap().lines, [b"\xff"]);
    assert_eq!(client.run(set("KEY", "a")).await.unwrap().lines, [b"\xff"]);
    assert_eq!(second.await.unwrap().lines, [b"\xff"]);
    timeout(Duration::from_secs(5), client.closed()).await.unwrap();
}
