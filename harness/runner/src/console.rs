//! Where a test's output goes.

use std::io::Write;

use gpugate_engine::sys::{Process, Stream};

/// Whoever asked for a test.
pub(crate) trait Console {
    /// Passes on what the test printed.
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Tells the user something now, even if output is being held back.
    fn notice(&mut self, text: &str) {
        self.output(Stream::Err, format!("gpugate: {text}\n").as_bytes());
    }

    /// Whether no one waits for the test any more.
    fn is_gone(&mut self) -> bool;
}

/// This process's own outputs.
pub(crate) struct Terminal {
    /// What the test printed, if that is held back.
    pub captured: Option<Vec<u8>>,
    /// The process that runs the whole run.
    pub owner: Option<Process>,
}

pub(crate) fn print(stream: Stream, bytes: &[u8]) {
    let write = |to: &mut dyn Write| to.write_all(bytes).and_then(|()| to.flush());
    // A closed pipe must not change the verdict.
    match stream {
        Stream::Out => write(&mut std::io::stdout()).ok(),
        Stream::Err => write(&mut std::io::stderr()).ok(),
    };
}

impl Console for Terminal {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        match &mut self.captured {
            Some(captured) => captured.extend_from_slice(bytes),
            None => print(stream, bytes),
        }
    }

    fn notice(&mut self, text: &str) {
        print(Stream::Err, format!("gpugate: {text}\n").as_bytes());
    }

    fn is_gone(&mut self) -> bool {
        self.owner.is_some_and(|owner| !owner.is_alive())
    }
}

/// A console that keeps the end of what passes through it, for messages and records.
pub(crate) struct Tail<'a> {
    inner: &'a mut dyn Console,
    kept: Vec<u8>,
    /// Whether output stops here.
    is_muted: bool,
    keeps_stderr: bool,
}

impl<'a> Tail<'a> {
    const LENGTH: usize = 16 << 10;

    pub fn new(inner: &'a mut dyn Console) -> Self {
        Self { inner, kept: Vec::new(), is_muted: false, keeps_stderr: true }
    }

    pub fn of_stdout(inner: &'a mut dyn Console) -> Self {
        Self { keeps_stderr: false, ..Self::new(inner) }
    }

    pub fn muted(inner: &'a mut dyn Console) -> Self {
        Self { is_muted: true, ..Self::new(inner) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.kept[self.kept.len().saturating_sub(Self::LENGTH)..]).into()
    }

    /// `what` happened to a process, with the last lines that it printed, which often say why.
    pub fn last_words(&self, what: &str) -> String {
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
        if self.keeps_stderr || stream == Stream::Out {
            self.kept.extend_from_slice(bytes);
        }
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

    fn is_gone(&mut self) -> bool {
        self.inner.is_gone()
    }
}
