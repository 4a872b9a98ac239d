use std::{
    fs::File,
    io::{
        BufRead, BufReader, Seek, {self},
    },
    os::unix::fs::MetadataExt,
    path::Path,
    time::Duration,
};

use serde_json::{Map, Value};

use super::{
    console::{BAD, Console, DIM, NOTICE, PLAIN, clean, paint},
    context::App,
};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing events as they are logged
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let mut logs: Vec<_> =
        app.site.events.paths().into_iter().map(|path| (path, Log::default())).collect();
    if logs.is_empty() {
        return Err(Failure::refusal(
            "the-loop's config turns the event log off",
            "set eventLog.enabled to true",
        ));
    }
    loop {
        for (path, log) in &mut logs {
            log.print_new(path, console).map_err(|error| {
                Failure::refusal(
                    format!("cannot read {}: {error}", path.display()),
                    "check its permissions",
                )
            })?;
        }
        if !args.follow || console.is_closed() {
            logs.iter_mut().for_each(|(path, log)| log.print_line(path, console));
            return Ok(0);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[derive(Default)]
struct Log {
    reader: Option<BufReader<File>>,
    /// A line whose end has not been written yet.
    partial: Vec<u8>,
}

impl Log {
    fn print_new(&mut self, path: &Path, console: &Console) -> io::Result<()> {
        let now = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            now => now?,
        };
        // A log that was rotated or emptied is read from its start.
        let mut is_same = false;
        if let Some(reader) = &mut self.reader {
            is_same = reader.get_ref().metadata()?.ino() == now.ino()
                && reader.stream_position()? <= now.len();
        }
        if !is_same {
            *self = Self { reader: Some(BufReader::new(File::open(path)?)), partial: Vec::new() };
        }
        while let Some(reader) = &mut self.reader
            && reader.read_until(b'\n', &mut self.partial)? > 0
            && self.partial.ends_with(b"\n")
            && !console.is_closed()
        {
            self.print_line(path, console);
        }
        Ok(())
    }

    fn print_line(&mut self, path: &Path, console: &Console) {
        let bytes = std::mem::take(&mut self.partial);
        let line = encoding_rs::UTF_8.decode(&bytes).0;
        match serde_json::from_str(&line) {
            Ok(event) if console.is_json() => console.json(Value::Object(event)),
            Ok(event) => console.print(&describe(event)),
            Err(_) if line.trim().is_empty() => {}
            Err(_) => console.complain(
                "warning",
                &format!("a line of {} is no event, and is left out", path.display()),
            ),
        }
    }
}

fn describe(mut event: Map<String, Value>) -> String {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let [time, name, level, session, ..] =
        ["ts", "event", "level", "work_item", "source", "pid", "harness", "tmux_target"]
            .map(|key| event.remove(key).map(text).unwrap_or_default());
    let style = match level.as_str() {
        "error" => BAD,
        "warning" => NOTICE,
        _ => PLAIN,
    };
    let details = event
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| format!("{key}={}", text(value)));
    let rest: Vec<_> =
        [session].into_iter().chain(details).filter(|part| !part.is_empty()).collect();
    format!("{}  {}  {}", paint(DIM, &time), paint(style, &name), clean(&rest.join("  ")))
}
