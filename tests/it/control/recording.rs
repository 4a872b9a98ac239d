//! A recording is safe to share.

use std::io::{self, Write};
use std::mem::discriminant;

use loop_tmux::control::{
    Client, ClientOptions, Command, Frame, Message, Notification, PaneId, Recorder, Transcript,
};
use tempfile::NamedTempFile;

use super::{decode, notifications, print, scripted::Scripted};

struct Recording {
    file: NamedTempFile,
    recorder: Recorder,
    client: Client,
    tmux: Scripted,
}

impl Recording {
    fn begin(recorder: fn(std::fs::File) -> Recorder) -> Self {
        let file = NamedTempFile::new().unwrap();
        let recorder = recorder(file.reopen().unwrap());
        let (client, tmux) = connect(&recorder);
        Self { file, recorder, client, tmux }
    }

    async fn exchange(&mut self, command: Command, body: &str, closer: &str) {
        let reply = self.client.run(command);
        self.tmux.hear().await;
        self.tmux.block(1, body, closer).await;
        assert_eq!(reply.await.is_ok(), closer == "%end");
    }

    /// The lines that were sent, and all that was received.
    async fn finish(self) -> (Vec<String>, String) {
        drop(self.tmux);
        self.client.closed().await;
        self.recorder.finish().unwrap();
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for entry in Transcript::new(io::BufReader::new(self.file)) {
            match entry.unwrap().message {
                Message::Sent(line) => sent.push(line),
                Message::Received(bytes) => received.extend(bytes),
            }
        }
        (sent, String::from_utf8(received).unwrap())
    }
}

fn connect(recorder: &Recorder) -> (Client, Scripted) {
    let mut options = ClientOptions::default();
    options.recorder = Some(recorder.clone());
    let (client, _frames, tmux) = Scripted::connect_with(options);
    (client, tmux)
}

fn bodies(received: &str) -> Vec<&str> {
    received.lines().filter(|line| !line.starts_with('%')).collect()
}

#[tokio::test(start_paused = true)]
async fn private_arguments_are_left_out_even_of_a_verbatim_recording() {
    let command = Command::new("x").assignment("KEY", "hush").private("hush").arg("<private>");
    let shown = r#"x "KEY=<private>" "<private>" "\074private\076""#;
    assert_eq!([format!("{command}"), format!("{command:?}")], [shown; 2]);
    for recorder in [Recorder::new, Recorder::verbatim] {
        let mut recording = Recording::begin(recorder);
        recording.exchange(command.clone(), "", "%end").await;
        assert_eq!(recording.finish().await.0, [shown]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_kept_only_if_its_whole_chain_is_public() {
    let mut recording = Recording::begin(Recorder::new);
    recording.exchange(print("a").public_reply(), "café\n", "%end").await;
    recording.exchange(Command::new("capture-pane"), "hush\nhush\n", "%end").await;
    for (first, second) in
        [(print("a").public_reply(), print("b")), (print("a"), print("b").public_reply())]
    {
        let chain = recording.client.run(first.then(second));
        recording.tmux.hear().await;
        recording.tmux.reply("hush\n").await;
        recording.tmux.reply("").await;
        chain.await.unwrap();
    }
    let (_, received) = recording.finish().await;
    assert_eq!(bodies(&received), ["café", "<private>", "<private>", "<private>", "<private>"]);
}

#[tokio::test(start_paused = true)]
async fn a_complaint_is_kept_unless_it_could_quote_a_private_argument() {
    let mut recording = Recording::begin(Recorder::new);
    recording.exchange(print("a"), "no such pane\n", "%error").await;
    let set = Command::new("set-option").word("status").private("hush").public_reply();
    recording.exchange(set, "unknown value: hush\n", "%error").await;
    let (_, received) = recording.finish().await;
    assert_eq!(bodies(&received), ["no such pane", "<private>"]);
    assert_eq!(received.matches("%error").count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_fence_is_kept_so_that_the_recording_can_be_replayed() {
    let mut recording = Recording::begin(Recorder::new);
    recording.exchange(Command::paste("b", PaneId(1), true), "fence-1\n", "%end").await;
    assert_eq!(bodies(&recording.finish().await.1), ["fence-1"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_that_a_hook_printed_is_kept_even_while_a_public_reply_is_due() {
    let mut recording = Recording::begin(Recorder::new);
    let _due = recording.client.run(print("a").public_reply());
    recording.tmux.hear().await;
    recording.tmux.block(0, "hush\n", "%end").await;
    recording.tmux.block(0, "hush\n", "%error").await;
    recording.tmux.say("hush\n%hush\n").await;
    let (_, received) = recording.finish().await;
    assert_eq!(received.matches("<private>").count(), 4);
    assert!(!received.contains("hush"));
}

#[tokio::test(start_paused = true)]
async fn a_notification_keeps_its_kind_and_ids_and_loses_its_text() {
    for (line, meaning) in notifications::table() {
        let mut recording = Recording::begin(Recorder::new);
        recording.tmux.say(&format!("{line}\n")).await;
        let (_, received) = recording.finish().await;
        let wanted =
            line.split_once("hush").map_or(line.into(), |(kept, _)| format!("{kept}<private>"));
        assert_eq!(received, wanted + "\n");
        let frames = decode([received.as_bytes()]).unwrap();
        let [Frame::Notification(read)] = &frames[..] else { panic!("{frames:?}") };
        assert_eq!(discriminant::<Notification>(read), discriminant(&meaning));
    }
}

#[tokio::test(start_paused = true)]
async fn a_verbatim_recording_keeps_every_byte_from_tmux() {
    let mut recording = Recording::begin(Recorder::verbatim);
    recording.tmux.say("%output %1 café\nhalf a li").await;
    assert_eq!(recording.finish().await.1, "%output %1 café\r\nhalf a li");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_after_the_end_mark() {
    let mut recording = Recording::begin(Recorder::new);
    recording.recorder.finish().unwrap();
    recording.exchange(print("late"), "", "%end").await;
    assert_eq!(recording.finish().await, (Vec::new(), String::new()));
}

/// Fails once, so a later success must not hide the gap.
struct Hiccup(bool);

impl Write for Hiccup {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.0) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(bytes.len())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_to_record_spares_the_connection_and_is_reported_at_the_end() {
    let recorder = Recorder::new(Hiccup(true));
    let (client, mut tmux) = connect(&recorder);
    let reply = client.run(print("a"));
    tmux.hear().await;
    tmux.reply("a\n").await;
    assert_eq!(reply.await.unwrap().text(), "a");
    assert_eq!(recorder.finish().unwrap_err().kind(), io::ErrorKind::StorageFull);
}
