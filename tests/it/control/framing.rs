//! Where a line, a block and the stream end.

use bytes::BytesMut;
use loop_tmux::control::{Block, Codec, Error, Frame, MAX_BLOCK, MAX_LINE, Notification};
use proptest::{collection::vec, prelude::*, sample::select};
use tokio_util::codec::Decoder;

use super::decode;
use crate::support::seeded;

fn only_block(stream: &str) -> Block {
    match &decode([stream.as_bytes()]).unwrap()[..] {
        [Frame::Block(block)] => block.clone(),
        frames => panic!("{frames:?}"),
    }
}

#[test]
fn a_block_closes_only_on_its_own_three_numbers() {
    let body = [
        "%end 11 20 1",
        "%end 10 21 1",
        "%end 10 20 0",
        "%error 10 21 1",
        "%end 10 20 1 ",
        " %end 10 20 1",
        "%end 10 20",
        "%begin 10 20 1",
        "%exit",
        "",
        "\x1bP1000p%end 10 20 1",
        "\x1b\\",
    ];
    for (closer, failed) in [("%end", false), ("%error", true)] {
        let block = only_block(&format!("%begin 10 20 1\n{}\n{closer} 10 20 1\n", body.join("\n")));
        assert_eq!((block.time, block.number, block.failed), (10, 20, failed));
        assert_eq!(block.lines, body.map(str::as_bytes));
    }
}

#[test]
fn only_a_block_with_the_lowest_flag_is_a_reply() {
    for (flags, is_reply) in [(0, false), (1, true), (2, false), (3, true)] {
        let block = only_block(&format!("%begin 1 2 {flags}\n%end 1 2 {flags}\n"));
        assert_eq!(block.is_reply(), is_reply);
    }
}

#[test]
fn exactly_one_carriage_return_belongs_to_the_line_end() {
    assert_eq!(only_block("%begin 1 2 1\r\na\r\r\nb\n%end 1 2 1\r\n").lines, [&b"a\r"[..], b"b"]);
}

#[test]
fn the_wrapping_of_the_stream_is_no_frame() {
    let frames = decode([&b"\x1bP1000p%begin 1 2 0\r\n%end 1 2 0\r\n%exit\r\n\x1b\\"[..]]).unwrap();
    assert!(matches!(
        frames[..],
        [Frame::Block(_), Frame::Notification(Notification::Exit { .. })]
    ));
}

#[test]
fn other_lines_are_text_even_without_a_line_end() {
    let text = |line: &str| Frame::Text(line.into());
    let frames = decode([&b"from a hook\n\nno sessions"[..]]).unwrap();
    assert_eq!(frames, [text("from a hook"), text(""), text("no sessions")]);
}

#[test]
fn a_stream_that_ends_inside_a_block_is_closed() {
    assert!(matches!(decode([&b"%begin 1 2 1\nhalf\n%end 1 2"[..]]), Err(Error::Closed)));
}

#[test]
fn a_line_may_hold_sixteen_mebibytes_and_no_more() {
    let line = vec![b'x'; 16 << 20];
    assert!(decode([&line[..], b"\n"]).unwrap() == [Frame::Text(line.clone())]);
    let error = decode([&line[..], b"x\n"]).unwrap_err();
    assert_eq!(error.to_string(), "tmux sent a line or a reply of more than 16 MiB");
}

#[test]
fn an_endless_line_is_refused_before_it_ends() {
    let mut buffer = BytesMut::zeroed(MAX_LINE + 1);
    assert!(matches!(Codec::default().decode(&mut buffer), Err(Error::TooLong(MAX_LINE))));
}

#[test]
fn the_limit_on_a_block_counts_each_block_alone() {
    // With the bookkeeping for a line, each of these takes a sixty-fourth of the limit.
    let line = [&vec![b'x'; (1 << 20) - size_of::<Vec<u8>>()][..], b"\n"].concat();
    let full = [vec![&b"%begin 1 2 1\n"[..]], vec![&line[..]; 64]].concat().into_iter();
    let then = |rest: &'static str| decode(full.clone().chain([rest.as_bytes()]));
    assert_eq!(then("%end 1 2 1\n%begin 1 3 1\nx\n%end 1 3 1\n").unwrap().len(), 2);
    assert!(matches!(then("\n"), Err(Error::TooLong(MAX_BLOCK))));
}

fn stream() -> impl Strategy<Value = Vec<u8>> {
    let mut words = vec!["%begin 1 2 1\n", "%end 1 2 1\n", "%error 1 2 1\r\n", "\n", "\r", "\r\n"];
    words.extend(["\x1bP1000p", "\x1b\\", "%output %1 ", "\\0", "33"]);
    let lines: Vec<_> = super::notifications::table().into_iter().map(|(line, _)| line).collect();
    let piece = prop_oneof![
        4 => select(words).prop_map(Vec::from),
        1 => select(lines).prop_map(Vec::from),
        1 => vec(any::<u8>(), 0..8),
    ];
    vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_bytes_chunked_in_any_way_decode_the_same(stream in stream(), sizes in vec(0..24usize, 0..60)) {
        let mut rest = &stream[..];
        let mut pieces: Vec<_> = sizes.iter().filter_map(|&size| rest.split_off(..size)).collect();
        pieces.push(rest);
        prop_assert_eq!(decode(pieces).ok(), decode([&stream[..]]).ok());
    }
}
