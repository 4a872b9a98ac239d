use std::{fs::File, io::BufReader, path::PathBuf};

use bytes::BytesMut;
use serde_json::{Value, json};
use tokio_util::codec::Decoder;

use super::console::{BAD, BOLD, Console, DIM, PLAIN, paint};
use crate::{
    control::{Codec, Frame, Message, Transcript},
    failure::{Failure, Result},
};

#[derive(clap::Args)]
pub struct Args {
    /// A recording
    file: PathBuf,
}

pub fn run(args: &Args, console: &Console) -> Result<u8> {
    let Err(cause) = play(args, console) else { return Ok(0) };
    // Not through `fail`: in JSON mode stdout holds frames and nothing else.
    console.error(&Failure::refusal(
        format!("{}: {cause}", args.file.display()),
        "give a whole file as --record wrote it",
    ));
    Ok(2)
}

fn play(args: &Args, console: &Console) -> Result<(), String> {
    let file = File::open(&args.file).map_err(|error| error.to_string())?;
    let (mut codec, mut received, mut last) = (Codec::default(), BytesMut::new(), (0, 0));
    for entry in Transcript::new(BufReader::new(file)).take_while(|_| !console.is_closed()) {
        let entry = entry.map_err(|damage| damage.to_string())?;
        last = (entry.line, entry.ms);
        match entry.message {
            Message::Sent(line) => show(
                console,
                entry.ms,
                json!({"direction": "sent", "type": "command", "line": line}),
            ),
            Message::Received(bytes) => received.extend_from_slice(&bytes),
        }
        while let Some(frame) =
            codec.decode(&mut received).map_err(|error| format!("line {}: {error}", entry.line))?
        {
            show(console, entry.ms, describe(frame));
        }
    }
    let rest = codec
        .decode_eof(&mut received)
        .map_err(|_| format!("line {}: the connection ends inside a reply", last.0))?;
    rest.into_iter().for_each(|frame| show(console, last.1, describe(frame)));
    Ok(())
}

fn describe(frame: Frame) -> Value {
    let mut value = match frame {
        Frame::Block(block) => {
            let lines: Vec<_> =
                block.lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
            json!({"type": "block", "number": block.number, "reply": block.is_reply(), "failed": block.failed, "lines": lines})
        }
        Frame::Notification(notification) => {
            let mut value = json!(notification);
            value["type"] = "notification".into();
            value
        }
        Frame::Text(line) => json!({"type": "text", "line": String::from_utf8_lossy(&line)}),
    };
    value["direction"] = "received".into();
    value
}

fn show(console: &Console, ms: u64, mut frame: Value) {
    frame["ms"] = ms.into();
    if console.is_json() {
        return console.json(frame);
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let (style, line) = match frame["type"].as_str() {
        Some("command") => (BOLD, format!("> {}", unescape(&text(&frame["line"])))),
        Some("block") => {
            let whose = if frame["reply"] == true { "" } else { " (unasked)" };
            if frame["failed"] == true {
                (BAD, format!("< error{whose}"))
            } else {
                (PLAIN, format!("< ok{whose}"))
            }
        }
        Some("notification") => {
            let fields = frame.as_object().into_iter().flatten().filter(|(key, value)| {
                !["type", "direction", "ms", "notification"].contains(&key.as_str())
                    && !value.is_null()
            });
            (
                DIM,
                format!(
                    "< %{}{}",
                    text(&frame["notification"]),
                    fields
                        .map(|(key, value)| format!(" {key}={}", text(value)))
                        .collect::<String>()
                ),
            )
        }
        _ => (DIM, format!("< {}", text(&frame["line"]))),
    };
    console.print(&format!("{:8.3} {}", ms as f64 / 1000.0, paint(style, &line)));
    for line in frame["lines"].as_array().into_iter().flatten() {
        console.print(&format!("{:13}{}", "", paint(style, &text(line))));
    }
}

/// Shows `\045` as `%` again. Quotes and what is not printable ASCII stay escaped.
fn unescape(line: &str) -> String {
    let mut pieces = line.split('\\');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |shown, piece| {
        let byte = piece.get(..3).and_then(|octal| u8::from_str_radix(octal, 8).ok());
        match byte.filter(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(byte)) {
            Some(byte) => shown + &char::from(byte).to_string() + &piece[3..],
            None => shown + "\\" + piece,
        }
    })
}
