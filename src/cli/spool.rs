//! Output that cannot hold a roll up.
//!
//! A terminal under Ctrl-S, or a pipe that nobody reads, blocks whoever writes to it. Once a command
//! that changes sessions has called [`begin`], a thread of its own does all the writing, in order.

use std::{
    io::{
        Write, {self},
    },
    sync::{Mutex, OnceLock, mpsc},
};

type Output = Box<dyn FnOnce() + Send>;

static QUEUE: OnceLock<mpsc::Sender<Output>> = OnceLock::new();
static STDOUT_FAILURE: Mutex<Option<io::ErrorKind>> = Mutex::new(None);

pub fn begin() -> io::Result<()> {
    // A second call makes a thread that ends at once.
    let (queue, jobs) = mpsc::channel::<Output>();
    std::thread::Builder::new().spawn(|| jobs.into_iter().for_each(|job| job()))?;
    let _ = QUEUE.set(queue);
    Ok(())
}

pub fn run(job: impl FnOnce() + Send + 'static) {
    match QUEUE.get() {
        Some(queue) => drop(queue.send(Box::new(job))),
        None => job(),
    }
}

/// Waits until all that was queued has been written.
pub fn finish() {
    let (done, wait) = mpsc::channel::<()>();
    run(move || drop(done));
    let _ = wait.recv();
}

pub fn stdout(bytes: Vec<u8>) {
    run(move || {
        if let Err(error) = io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
            && let Ok(mut failure) = STDOUT_FAILURE.lock()
        {
            failure.get_or_insert(error.kind());
        }
    });
}

/// Why something could not be written to stdout.
pub fn stdout_failure() -> Option<io::ErrorKind> {
    *STDOUT_FAILURE.lock().ok()?
}

/// A writer whose writes take their turn in the queue, and are given up if they fail.
pub struct Spooled<W>(pub std::sync::Arc<W>);

impl<W: Send + Sync + 'static> Write for Spooled<W>
where
    for<'a> &'a W: Write,
{
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (writer, owned) = (self.0.clone(), bytes.to_vec());
        run(move || drop((&*writer).write_all(&owned)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn stderr() -> Spooled<io::Stderr> {
    Spooled(io::stderr().into())
}

/// stdout as a terminal of this width, for the live lines of a roll.
#[derive(Debug)]
pub struct LiveLines(pub u16);

impl LiveLines {
    fn shift(&self, cells: usize, direction: char) -> io::Result<()> {
        use indicatif::TermLike;
        if cells == 0 { Ok(()) } else { self.write_str(&format!("\x1b[{cells}{direction}")) }
    }
}

impl indicatif::TermLike for LiveLines {
    fn width(&self) -> u16 {
        self.0
    }

    fn move_cursor_up(&self, cells: usize) -> io::Result<()> {
        self.shift(cells, 'A')
    }

    fn move_cursor_down(&self, cells: usize) -> io::Result<()> {
        self.shift(cells, 'B')
    }

    fn move_cursor_right(&self, cells: usize) -> io::Result<()> {
        self.shift(cells, 'C')
    }

    fn move_cursor_left(&self, cells: usize) -> io::Result<()> {
        self.shift(cells, 'D')
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(&format!("{text}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        stdout(text.into());
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
