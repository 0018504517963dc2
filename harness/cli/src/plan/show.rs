//! Plans and coverage on the terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::Style;
use gpugate_rules::{Marker, Planned, Rule};

use super::coverage::{self, Coverage};
use super::machines::PlanMachine;
use super::matrix::{Matrix, WORDS, why, word};
use super::unplanned::UnplannedTests;
use crate::output::{self, BAD, BOLD, DIM, GOOD, WARN, plain_line};
use crate::words::{count, first_few};

const MOST_REASONS: usize = 4;
const MOST_ASSUMED: usize = 8;
const MOST_SINGLES: usize = 10;

pub fn style(plan: &Planned) -> Style {
    match plan {
        Planned::Run => GOOD,
        Planned::Xfail(_) | Planned::Skip(_) | Planned::Ignored(_) => WARN,
        Planned::Undecided(_) | Planned::Refuse(_) => BAD,
    }
}

/// A line for each test, on one machine.
pub fn list(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    for (test, plan) in matrix.tests.iter().zip(&matrix.plans[0]) {
        let (style, word) = (style(plan), word(plan).to_uppercase());
        let text = plain_line(&format!("{}  {}", test.name(), why(plan)));
        writeln!(out, "{style}{word:>9}{style:#} {}", text.trim_end())?;
    }
    writeln!(out)
}

/// A table with a row for each test and a column for each machine.
pub fn grid(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    let titles =
        Vec::from_iter(["Test"].into_iter().chain(matrix.machines.iter().map(PlanMachine::name)));
    let rows = matrix.tests.iter().enumerate().map(|(row, test)| {
        let words = matrix.row(row).map(|(_, plan)| word(plan).to_owned());
        [test.name()].into_iter().chain(words).collect()
    });
    writeln!(out, "{}", output::table(&titles, rows))
}

pub fn totals(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    let mut lacks_facts = false;
    for (machine, plans) in matrix.machines.iter().zip(&matrix.plans) {
        let total = |kind| match plans.iter().filter(|plan| word(plan) == kind).count() {
            0 => None,
            number => Some(format!("{number} {kind}")),
        };
        let totals = Vec::from_iter(WORDS.into_iter().filter_map(total)).join(", ");
        writeln!(out, "{BOLD}{}{BOLD:#}: {totals}", plain_line(machine.name()))?;
        if let Some(assumed) = machine.assumed() {
            let facts = assumed.iter().map(|(fact, reading)| format!("{fact} {reading}"));
            writeln!(
                out,
                "  {DIM}assuming that {}{DIM:#}",
                plain_line(&first_few(facts, MOST_ASSUMED))
            )?;
        }
        lacks_facts |= !matches!(machine, PlanMachine::Here(_))
            && plans.iter().any(|p| matches!(p, Planned::Undecided(_)));
    }
    if lacks_facts {
        writeln!(
            out,
            "An undecided test, or a fact that it needs, is unknown to the saved machine. On that \
             machine, `gpugate run --save-lane NAME` saves both. For a test that the lane's job \
             builds, `gpugate plan --update-lane NAME` is enough."
        )?;
    }
    Ok(())
}

pub fn unplanned(out: &mut impl Write, found: &UnplannedTests) -> io::Result<()> {
    for caveat in &found.caveats {
        writeln!(out, "{WARN}note{WARN:#}: {}", plain_line(caveat))?;
    }
    for problem in &found.problems {
        writeln!(out, "{BAD}problem{BAD:#}: {}", plain_line(problem))?;
    }
    Ok(())
}

/// `style` is for the tests that are uncovered and have no marker that says so.
pub fn coverage(out: &mut impl Write, matrix: &Matrix<'_>, style: Style) -> io::Result<()> {
    let name = |row: usize| plain_line(&matrix.tests[row].name());
    let mut singles = BTreeMap::<&str, Vec<usize>>::new();
    for row in Coverage::Single.rows(matrix).into_iter().filter(|_| matrix.machines.len() > 1) {
        let only = matrix.row(row).filter(|(_, plan)| coverage::runs(plan));
        only.for_each(|(machine, _)| singles.entry(machine.name()).or_default().push(row));
    }
    for (machine, rows) in singles {
        let tests = count(rows.len(), "test");
        writeln!(out, "\n{WARN}Only {} runs{WARN:#} {tests}", plain_line(machine))?;
        rows.iter().take(MOST_SINGLES).try_for_each(|&row| writeln!(out, "  {}", name(row)))?;
        if rows.len() > MOST_SINGLES {
            writeln!(out, "  and {} more (`--json` lists them)", rows.len() - MOST_SINGLES)?;
        }
    }
    let declared = Coverage::Declared.rows(matrix);
    let covered = [Coverage::Single.rows(matrix), Coverage::Several.rows(matrix)].concat();
    let needless = "Covered, so the `uncovered` marker can go";
    for (title, rows) in [("Knowingly uncovered", &declared), (needless, &covered)] {
        let marked =
            rows.iter().filter_map(|&row| Some((row, coverage::declaration(matrix, row)?)));
        for (index, (row, Rule { marker, place, .. })) in marked.enumerate() {
            if index == 0 {
                writeln!(out, "\n{WARN}{title}{WARN:#}")?;
            }
            writeln!(out, "  {}  {}", name(row), plain_line(&format!("{marker}  {place}")))?;
        }
    }
    let uncovered = Coverage::Uncovered.rows(matrix);
    if uncovered.is_empty() {
        let (declared, ignored) = (declared.len(), Coverage::Ignored.rows(matrix).len());
        let rest = format!("{declared} knowingly uncovered, {ignored} ignored");
        return writeln!(out, "\n{GOOD}Covered{GOOD:#}: {}; {rest}", count(covered.len(), "test"));
    }
    writeln!(out, "\n{style}Uncovered{style:#}")?;
    for &row in &uncovered {
        writeln!(out, "  {}", name(row))?;
        for line in why_uncovered(matrix, row) {
            writeln!(out, "      {}", plain_line(&line))?;
        }
    }
    writeln!(
        out,
        "\n{style}No machine would run {}{style:#}. Add a lane that does, or mark it with \
         `uncovered = \"REASON\"`. `gpugate plan --lanes NAME` shows a test's whole reasoning.",
        count(uncovered.len(), "test")
    )
}

/// The single rule that blocks the test on every machine, or else each machine's own reason.
fn why_uncovered(matrix: &Matrix<'_>, row: usize) -> Vec<String> {
    if let Some(rule) = coverage::obstacle(matrix, row) {
        let verb = match rule.marker {
            Marker::Skip { .. } => "every machine has",
            _ => "no machine meets",
        };
        return vec![format!("{verb} `{}`  {}", rule.marker, rule.place)];
    }
    let mut by_reason = BTreeMap::<_, Vec<&str>>::new();
    for (machine, plan) in matrix.row(row) {
        // Undecided plans come first, since saving those lanes again may decide them.
        let is_decided = !matches!(plan, Planned::Undecided(_));
        by_reason.entry((is_decided, word(plan), why(plan))).or_default().push(machine.name());
    }
    let others: usize = by_reason.values().skip(MOST_REASONS).map(Vec::len).sum();
    let shown = by_reason.into_iter().take(MOST_REASONS);
    let lines = shown.map(|((_, word, why), on)| format!("{word} on {}: {why}", first_few(on, 3)));
    lines.chain((others > 0).then(|| format!("and {}", count(others, "more machine")))).collect()
}
