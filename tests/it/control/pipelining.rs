//! Each reply reaches the command that it answers.

use std::time::Duration;

use loop_tmux::control::{Command, Error, Frame, Notification, PaneId};
use tokio::time::timeout;

use super::{print, scripted::Scripted};

#[tokio::test(start_paused = true)]
async fn commands_go_out_before_any_reply_and_are_answered_in_order() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let (first, second) = (client.run(print("a")), client.clone().run(print("b")));
    assert_eq!(tmux.hear().await, "display-message -p \"a\"\n");
    assert_eq!(tmux.hear().await, "display-message -p \"b\"\n");
    tmux.reply("one\nmore\n").await;
    tmux.reply("two\n").await;
    assert_eq!(second.await.unwrap().text(), "two");
    assert_eq!(first.await.unwrap().text(), "one\nmore");
}

#[tokio::test(start_paused = true)]
async fn only_as_many_commands_as_the_limit_wait_in_the_server_at_a_time() {
    for (limit, sent) in [(None, 4), (Some(2), 2), (Some(0), 1), (Some(6), 6)] {
        let (client, _frames, mut tmux) = Scripted::connect();
        limit.inspect(|&lines| client.clone().limit_in_flight(lines));
        let _replies: Vec<_> = (0..8).map(|n| client.run(print(&n.to_string()))).collect();
        for _ in 0..sent {
            tmux.hear().await;
        }
        assert!(timeout(Duration::from_secs(1), tmux.hear()).await.is_err(), "{limit:?}");
        tmux.reply("").await;
        assert_eq!(tmux.hear().await, format!("display-message -p \"{sent}\"\n"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_is_one_line_and_gathers_every_block() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let reply = client.run(Command::new("a").then(Command::new("b")).then(Command::new("c")));
    assert_eq!(tmux.hear().await, "a ; b ; c\n");
    for body in ["1\n", "", "3\n"] {
        tmux.reply(body).await;
    }
    assert_eq!(reply.await.unwrap().text(), "1\n3");
}

#[tokio::test(start_paused = true)]
async fn an_error_ends_its_chain_and_leaves_the_next_command_alone() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let chain = client.run(print("a").then(print("b")).then(print("c")));
    let next = client.run(print("d"));
    tmux.hear().await;
    tmux.reply("a\n").await;
    tmux.refuse("no such\nthing\n").await;
    tmux.reply("d\n").await;
    assert_eq!(chain.await.unwrap_err().to_string(), "tmux refused: no such thing");
    assert_eq!(next.await.unwrap().text(), "d");
    assert!(client.failure().is_none());
}

#[tokio::test(start_paused = true)]
async fn what_hooks_print_between_replies_is_passed_on_and_answers_nothing() {
    let (client, mut frames, mut tmux) = Scripted::connect();
    let reply = client.run(print("a").then(print("b")));
    tmux.hear().await;
    tmux.reply("a\n").await;
    tmux.block(0, "hook failed\n", "%error").await;
    tmux.say("bare\n%exit\n").await;
    tmux.reply("b\n").await;
    assert_eq!(reply.await.unwrap().text(), "a\nb");
    assert!(matches!(frames.try_recv(), Ok(Frame::Block(block)) if block.failed));
    assert_eq!(frames.try_recv(), Ok(Frame::Text("bare".into())));
    assert_eq!(frames.try_recv(), Ok(Frame::Notification(Notification::Exit { reason: None })));
}

#[tokio::test(start_paused = true)]
async fn a_command_that_runs_others_is_read_up_to_its_own_fence() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let paste = || Command::paste("b", PaneId(1), false);
    let (good, bad) = (client.run(print("a").then(paste())), client.run(paste()));
    let next = client.run(print("next"));
    for fence in ["fence-1", "fence-2"] {
        assert!(tmux.hear().await.contains("if-shell"));
        assert_eq!(tmux.hear().await, format!("display-message -p \"{fence}\"\n"));
    }
    for body in ["a\n", "", "fence-2\n", "fence-1\n"] {
        tmux.reply(body).await;
    }
    tmux.refuse("first\n").await;
    tmux.refuse("second\n").await;
    tmux.reply("fence-2\n").await;
    tmux.reply("next\n").await;
    assert_eq!(good.await.unwrap().text(), "a\nfence-2");
    assert_eq!(bad.await.unwrap_err().to_string(), "tmux refused: first");
    assert_eq!(next.await.unwrap().text(), "next");
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_nobody_awaits_is_not_given_to_the_next_caller() {
    let (client, frames, mut tmux) = Scripted::connect();
    drop((frames, client.run(print("a"))));
    let reply = client.run(print("b"));
    drop(client);
    tmux.hear().await;
    tmux.reply("a\n").await;
    tmux.reply("b\n").await;
    assert_eq!(reply.await.unwrap().text(), "b");
}

#[tokio::test(start_paused = true)]
async fn a_command_with_a_nul_is_not_sent() {
    let (client, _frames, mut tmux) = Scripted::connect();
    assert!(matches!(client.run(print("a\0b")).await, Err(Error::Nul)));
    let _reply = client.run(print(r"\000"));
    assert_eq!(tmux.hear().await, "display-message -p \"\\134000\"\n");
}

#[tokio::test(start_paused = true)]
async fn the_end_of_the_stream_fails_waiting_and_later_commands() {
    let (client, _frames, mut tmux) = Scripted::connect();
    let waiting = client.run(print("a"));
    tmux.hear().await;
    assert!(timeout(Duration::from_secs(1), client.closed()).await.is_err());
    drop(tmux);
    client.closed().await;
    assert!(matches!(client.failure(), Some(Error::Closed)));
    assert!(matches!(waiting.await, Err(Error::Closed)));
    assert!(matches!(client.run(print("b")).await, Err(Error::Closed)));
}

#[tokio::test(start_paused = true)]
async fn a_write_to_a_stream_that_has_gone_is_closed() {
    let (client, _frames, tmux) = Scripted::connect();
    drop(tmux);
    assert!(matches!(client.run(print("a")).await, Err(Error::Closed)));
}

#[tokio::test(start_paused = true)]
async fn the_stream_is_kept_until_the_handles_and_the_frames_have_both_gone() {
    let (client, mut frames, mut tmux) = Scripted::connect();
    drop(client);
    assert!(timeout(Duration::from_secs(1), tmux.hear()).await.is_err());
    tmux.say("%sessions-changed\n").await;
    assert_eq!(frames.recv().await, Some(Frame::Notification(Notification::SessionsChanged)));
    drop(frames);
    assert_eq!(tmux.hear().await, "");
}

#[tokio::test]
async fn the_commands_that_real_tmux_runs_for_one_of_ours_do_not_shift_later_replies() {
    let live = super::live::Live::start();
    let file = live.sandbox.write("commands", "set-option -g @a 1\nset-option -g @b 2\n");
    let (connection, _frames) = live.connect().await;
    let branch = Command::new("if-shell").word("-F").word("1").arg("set-option -g @c 3");
    let commands = [Command::new("source-file").arg(file), branch, print("#{@a}#{@b}#{@c}")];
    let replies = commands.map(|command| connection.client().run(command));
    let replies = futures_util::future::try_join_all(replies).await.unwrap();
    assert_eq!(replies.iter().map(|reply| reply.text()).collect::<Vec<_>>(), ["", "", "123"]);
}
