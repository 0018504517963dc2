//! Writing to the terminal.

use std::borrow::Cow;
use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Standard output, buffered, and without styles unless it is a terminal that wants them.
pub fn stdout() -> impl Write {
    BufWriter::new(IgnoreBrokenPipe(anstream::stdout()))
}

/// Standard error, buffered and styled in the same way.
pub fn stderr() -> impl Write {
    BufWriter::new(IgnoreBrokenPipe(anstream::stderr()))
}

/// Tells the user something that is not the command's result.
pub fn note(text: &str) {
    writeln!(stderr(), "{WARN}note{WARN:#}: {}", plain(text)).ok();
}

/// Tells the user why the command stops. If stderr is closed, only the exit code is left.
pub fn error(error: &anyhow::Error) {
    writeln!(stderr(), "{BAD}error{BAD:#}: {}", plain(&format!("{error:#}"))).ok();
}

/// Writes `value` to standard output as JSON.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(IgnoreBrokenPipe(io::stdout()));
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// Writes text that has no styles of its own to standard output.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = stdout();
    out.write_all(plain(text).as_bytes())?;
    out.flush()
}

/// Lines up rows under their titles, with one line for each row.
pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let one_line = |cell: &str| plain(cell).replace(['\n', '\t'], " ");
    let mut lines = vec![Vec::from_iter(titles.iter().map(|title| one_line(title)))];
    lines.extend(rows.into_iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..titles.len()).filter_map(width).collect();
    let join = |line: &Vec<String>| {
        let cells = line
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(join).collect()
}

/// Escapes the control characters in a user's text, so that it cannot control the terminal.
/// Newlines and tabs are kept.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_control = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(is_control) {
        return text.into();
    }
    let escape =
        |c: char| if is_control(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(escape).collect::<String>().into()
}

/// Like [`plain`], but also escapes newlines and tabs.
pub fn plain_line(text: &str) -> String {
    plain(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// Discards output once the pipe is closed, so that `| head` changes neither what a command does
/// nor its exit code.
struct IgnoreBrokenPipe<W>(W);

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(otherwise),
        result => result,
    }
}

impl<W: Write> Write for IgnoreBrokenPipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}
