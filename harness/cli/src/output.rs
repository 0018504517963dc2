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
    BufWriter::new(Quiet(anstream::stdout()))
}

/// Standard error, likewise.
pub fn stderr() -> impl Write {
    BufWriter::new(Quiet(anstream::stderr()))
}

/// Tells the user something that is not the command's result.
pub fn note(text: &str) {
    writeln!(stderr(), "{WARN}note{WARN:#}: {}", plain(text)).ok();
}

/// Tells the user why the command stops. If even stderr is closed, the exit code speaks alone.
pub fn error(error: &anyhow::Error) {
    writeln!(stderr(), "{BAD}error{BAD:#}: {}", plain(&format!("{error:#}"))).ok();
}

/// Writes `value` to standard output as JSON.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(Quiet(io::stdout()));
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

/// Users' text with its control characters spelt out, so that it cannot steer the terminal.
/// Line ends and tabs stay.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(steers) {
        return text.into();
    }
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spell).collect::<String>().into()
}

/// Like [`plain`], for a name, which must also stay on its line.
pub fn plain_line(text: &str) -> String {
    plain(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// Drops what a closed pipe will not take. The command goes on, since `| head` must change
/// neither what it does nor its exit code.
struct Quiet<W>(W);

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(otherwise),
        result => result,
    }
}

impl<W: Write> Write for Quiet<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

/// A JSON array that is written as it is made, since a fleet's would fill the memory.
pub struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: serde::Serialize>> serde::Serialize for Streamed<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}
