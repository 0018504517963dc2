//! Shows changes as diffs, and makes those that are accepted.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use similar::{ChangeTag, TextDiff};

use super::cut;
use super::editor::{Change, Edit, ListEditor};
use crate::output::{self, BOLD, DIM, plain};
use crate::words::{count, first_few};

const ADDED: Style = AnsiColor::Green.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();

/// Whether proposed changes are made without asking.
#[derive(Debug, Clone, Copy, clap::Args)]
#[command(about = None)]
pub struct Review {
    /// Make every change without asking [default: ask in a terminal, else write nothing]
    #[arg(long)]
    pub accept: bool,
}

enum ReviewChoice {
    Yes,
    No,
    All,
    Quit,
}

impl Review {
    /// For changes that the user gave on the command line.
    pub const ACCEPT_ALL: Self = Self { accept: true };

    /// Shows each change, and makes those that are accepted.
    pub fn run(self, lists: &ListEditor<'_>, changes: &[Change]) -> Result<()> {
        let mut out = output::stdout();
        let can_ask = io::stdin().is_terminal() && io::stdout().is_terminal();
        let (mut accepted, mut takes_all) = (Vec::new(), self.accept);
        for (index, change) in changes.iter().enumerate() {
            show(&mut out, lists, change)?;
            let choice = match (takes_all, can_ask) {
                (true, _) => ReviewChoice::All,
                (false, true) => ask(&mut out, index + 1, changes.len())?,
                (false, false) => ReviewChoice::No,
            };
            match choice {
                ReviewChoice::Yes | ReviewChoice::All => accepted.push(&change.edit),
                ReviewChoice::No => {}
                ReviewChoice::Quit => break,
            }
            takes_all = matches!(choice, ReviewChoice::All);
        }
        out.flush()?;
        let written = lists.apply(accepted.iter().copied())?;
        if !written.is_empty() {
            let made = count(accepted.len(), "change");
            writeln!(out, "Wrote {made} to {}.", plain(&first_few(written, 3)))?;
        } else if can_ask && !changes.is_empty() {
            writeln!(out, "Nothing was written.")?;
        } else if !changes.is_empty() {
            let proposed = count(changes.len(), "change");
            writeln!(
                out,
                "Nothing was written. To make {proposed}, run this again with --accept."
            )?;
        }
        Ok(out.flush()?)
    }
}

fn show(out: &mut impl Write, lists: &ListEditor<'_>, change: &Change) -> io::Result<()> {
    let (place, old, new) = match &change.edit {
        Edit::Append { file, draft } => (file.to_string(), "", draft.to_string()),
        Edit::Extend { entry, .. } | Edit::Remove { entry, .. } => {
            let entry = &lists.skiplist.entries()[*entry];
            let text = lists.text_of(&entry.place.file);
            let lines = cut::lines_of(entry, text);
            let new = cut::without(text, lines.clone(), &lists.cuts(&change.edit));
            (entry.place.to_string(), &text[lines], new)
        }
    };
    writeln!(out, "{BOLD}{}{BOLD:#}: {}", plain(&place), plain(&change.why))?;
    for line in TextDiff::from_lines(old, &new).iter_all_changes() {
        let (sign, style) = match line.tag() {
            ChangeTag::Insert => ('+', ADDED),
            ChangeTag::Delete => ('-', REMOVED),
            ChangeTag::Equal => (' ', DIM),
        };
        writeln!(out, "{style}{sign}{}{style:#}", plain(line.value().trim_end()))?;
    }
    writeln!(out)
}

fn ask(out: &mut impl Write, number: usize, total: usize) -> Result<ReviewChoice> {
    loop {
        write!(out, "{BOLD}Make change {number} of {total}?{BOLD:#} ")?;
        write!(out, "[y]es, [n]o, [a]ll the rest, [q]uit and keep those made: ")?;
        out.flush()?;
        let mut line = String::new();
        let has_ended = io::stdin().read_line(&mut line)? == 0;
        let choice = match line.trim().to_lowercase().as_str() {
            "y" | "yes" => ReviewChoice::Yes,
            "n" | "no" => ReviewChoice::No,
            "a" | "all" => ReviewChoice::All,
            "q" | "quit" => ReviewChoice::Quit,
            _ if has_ended => {
                writeln!(out).and_then(|()| out.flush())?;
                bail!("the review was cut off, so nothing was written")
            }
            _ => continue,
        };
        writeln!(out)?;
        return Ok(choice);
    }
}
