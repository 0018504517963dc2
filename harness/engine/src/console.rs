//! Where a child's output goes, and whether anyone still waits for it.

use std::io::Write;
use std::time::Duration;

use gpugate_rules::Outcome;

use crate::sys::{Process, Stream};

/// How soon it is noticed that a caller has gone or has been suspended.
pub(crate) const CHECK_EVERY: Duration = Duration::from_millis(50);

/// How things stand with whoever asked for a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// It waits for the verdict.
    Waiting,
    /// It has been suspended, as by Ctrl-Z.
    Suspended,
    /// It has gone, so the test should stop.
    Gone,
}

/// The connection to whoever asked for a test.
pub trait Console {
    /// Passes on what the test printed.
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Tells the user something now, even if output is being held back.
    fn notice(&mut self, _text: &str) {}

    /// Whether the caller still waits.
    fn caller(&mut self) -> Caller {
        Caller::Waiting
    }

    /// Waits while the caller is suspended. The error is the outcome of a test whose caller has gone.
    fn until_resumed(&mut self) -> Result<(), Outcome> {
        loop {
            match self.caller() {
                Caller::Waiting => return Ok(()),
                Caller::Suspended => std::thread::sleep(CHECK_EVERY),
                Caller::Gone => return Err(Outcome::Interrupted),
            }
        }
    }
}

/// Writes to this process's own output. A closed pipe must not change a verdict, so errors are
/// ignored.
pub fn print(stream: Stream, bytes: &[u8]) {
    let write = |to: &mut dyn Write| to.write_all(bytes).and_then(|()| to.flush());
    match stream {
        Stream::Out => write(&mut std::io::stdout()).ok(),
        Stream::Err => write(&mut std::io::stderr()).ok(),
    };
}

/// Writes where the user looks: the standard error of the run's `owner`, since nextest captures
/// that of every other process. Returns false if that cannot be done.
pub(crate) fn print_for_user(owner: Option<Process>, bytes: &[u8]) -> bool {
    owner.and_then(Process::stderr).is_some_and(|mut stderr| stderr.write_all(bytes).is_ok())
}

/// This process's own outputs.
pub(crate) struct Terminal {
    /// What the test printed, if that is held back.
    pub captured: Option<Vec<u8>>,
    /// The process whose end is the run's end.
    pub owner: Option<Process>,
}

impl Console for Terminal {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        match &mut self.captured {
            Some(captured) => captured.extend_from_slice(bytes),
            None => print(stream, bytes),
        }
    }

    fn notice(&mut self, text: &str) {
        let line = format!("gpugate: {text}\n");
        if !print_for_user(self.owner, line.as_bytes()) {
            print(Stream::Err, line.as_bytes());
        }
    }

    fn caller(&mut self) -> Caller {
        if self.owner.is_none_or(Process::is_alive) { Caller::Waiting } else { Caller::Gone }
    }
}

/// A console that keeps all output.
#[derive(Debug, Default)]
pub struct Captured {
    /// What came on standard output.
    pub stdout: Vec<u8>,
    /// What came on standard error.
    pub stderr: Vec<u8>,
}

impl Console for Captured {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Out => self.stdout.extend_from_slice(bytes),
            Stream::Err => self.stderr.extend_from_slice(bytes),
        }
    }
}

/// A console that keeps the end of what passes through it, for messages and records.
pub(crate) struct Tail<'a> {
    inner: &'a mut dyn Console,
    kept: Vec<u8>,
    /// Whether output stops here.
    is_muted: bool,
}

impl<'a> Tail<'a> {
    const LENGTH: usize = 16 << 10;

    pub fn new(inner: &'a mut dyn Console) -> Self {
        Self { inner, kept: Vec::new(), is_muted: false }
    }

    pub fn muted(inner: &'a mut dyn Console) -> Self {
        Self { is_muted: true, ..Self::new(inner) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.kept[self.kept.len().saturating_sub(Self::LENGTH)..]).into()
    }

    /// `what` happened to a process, with the last lines that it printed, which often say why.
    pub fn with_last_lines(&self, what: &str) -> String {
        let text = self.text();
        let mut lines: Vec<&str> = text.lines().rev().filter(|l| !l.is_empty()).take(5).collect();
        lines.reverse();
        match lines.is_empty() {
            true => what.to_owned(),
            false => format!("{what}. Its last output:\n{}", lines.join("\n")),
        }
    }
}

impl Console for Tail<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.kept.extend_from_slice(bytes);
        if self.kept.len() > 2 * Self::LENGTH {
            self.kept.drain(..self.kept.len() - Self::LENGTH);
        }
        if !self.is_muted {
            self.inner.output(stream, bytes);
        }
    }

    fn notice(&mut self, text: &str) {
        self.inner.notice(text);
    }

    fn caller(&mut self) -> Caller {
        self.inner.caller()
    }
}
