//! Plans and coverage on the terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::Style;
use gpugate_rules::{Marker, Planned};

use super::coverage::{self, Cover, Coverage};
use super::machines::Target;
use super::matrix::{Matrix, WORDS, why, word};
use crate::output::{self, BAD, BOLD, GOOD, WARN, plain_line};
use crate::words;

const MOST_REASONS: usize = 4;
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
    for (subject, plan) in matrix.subjects.iter().zip(&matrix.plans[0]) {
        let (style, word) = (style(plan), word(plan).to_uppercase());
        let text = plain_line(&format!("{}  {}", subject.name(), why(plan)));
        writeln!(out, "{style}{word:>9}{style:#} {}", text.trim_end())?;
    }
    writeln!(out)
}

/// Tests by machines.
pub fn grid(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    let titles =
        Vec::from_iter(["Test"].into_iter().chain(matrix.targets.iter().map(Target::name)));
    let rows = matrix.subjects.iter().enumerate().map(|(row, subject)| {
        let words = matrix.row(row).map(|(_, plan)| word(plan).to_owned());
        [subject.name()].into_iter().chain(words).collect()
    });
    writeln!(out, "{}", output::table(&titles, rows))
}

pub fn totals(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    let mut lacks_facts = false;
    for (target, plans) in matrix.targets.iter().zip(&matrix.plans) {
        let counts =
            WORDS.map(|kind| (plans.iter().filter(|plan| word(plan) == kind).count(), kind));
        let counts =
            counts.iter().filter(|(count, _)| *count > 0).map(|(n, kind)| format!("{n} {kind}"));
        writeln!(
            out,
            "{BOLD}{}{BOLD:#}: {}",
            plain_line(target.name()),
            Vec::from_iter(counts).join(", ")
        )?;
        lacks_facts |= matches!(target, Target::Saved(_))
            && plans.iter().any(|p| matches!(p, Planned::Undecided(_)));
    }
    if lacks_facts {
        writeln!(
            out,
            "An undecided test needs a fact that the saved machine lacks. On that machine, \
             `gpugate run --save-lane NAME` reads all that the suite asks."
        )?;
    }
    Ok(())
}

pub fn coverage(
    out: &mut impl Write,
    matrix: &Matrix<'_>,
    coverage: &Coverage,
    deny: bool,
) -> io::Result<()> {
    let name = |row: usize| plain_line(&matrix.subjects[row].name());
    let mut singles = BTreeMap::<&str, Vec<usize>>::new();
    for row in coverage.rows(Cover::Single).filter(|_| matrix.targets.len() > 1) {
        let only = matrix.row(row).filter(|(_, plan)| coverage::runs(plan));
        only.for_each(|(target, _)| singles.entry(target.name()).or_default().push(row));
    }
    for (machine, rows) in singles {
        writeln!(
            out,
            "\n{WARN}Only {} runs{WARN:#} {}",
            plain_line(machine),
            words::count(rows.len(), "test")
        )?;
        rows.iter().take(MOST_SINGLES).try_for_each(|&row| writeln!(out, "  {}", name(row)))?;
        if rows.len() > MOST_SINGLES {
            writeln!(out, "  and {} more (`--json` lists them)", rows.len() - MOST_SINGLES)?;
        }
    }
    let declared: [(&str, &[Cover]); 2] = [
        ("Knowingly uncovered", &[Cover::Declared]),
        ("Covered, so the `uncovered` marker can go", &[Cover::Single, Cover::Several]),
    ];
    for (title, covers) in declared {
        let rows = covers.iter().flat_map(|cover| coverage.rows(*cover));
        for (index, (row, rule)) in
            rows.filter_map(|row| Some((row, coverage::declaration(matrix, row)?))).enumerate()
        {
            if index == 0 {
                writeln!(out, "\n{WARN}{title}{WARN:#}")?;
            }
            writeln!(
                out,
                "  {}  {}",
                name(row),
                plain_line(&format!("{}  {}", rule.marker, rule.place))
            )?;
        }
    }
    let uncovered = coverage.undeclared().count();
    if uncovered == 0 {
        let [declared, ignored] =
            [Cover::Declared, Cover::Ignored].map(|c| coverage.rows(c).count());
        let covered = words::count(coverage.0.len() - declared - ignored, "test");
        return writeln!(
            out,
            "\n{GOOD}Covered{GOOD:#}: {covered}; {declared} knowingly uncovered, {ignored} ignored"
        );
    }
    let style = if deny { BAD } else { WARN };
    writeln!(out, "\n{style}Uncovered{style:#}")?;
    for row in coverage.undeclared() {
        writeln!(out, "  {}", name(row))?;
        hindrances(matrix, row)
            .iter()
            .try_for_each(|line| writeln!(out, "      {}", plain_line(line)))?;
    }
    writeln!(
        out,
        "\n{style}No machine would run {}{style:#}. Add a lane that does, or mark it with \
         `uncovered = \"REASON\"`. `gpugate plan --lanes NAME` shows a test's whole reasoning.",
        words::count(uncovered, "test")
    )
}

/// The one rule that no machine gets past, or else what each machine says.
fn hindrances(matrix: &Matrix<'_>, row: usize) -> Vec<String> {
    if let Some(rule) = coverage::obstacle(matrix, row) {
        let verb = match rule.marker {
            Marker::Skip { .. } => "every machine has",
            _ => "no machine meets",
        };
        return vec![format!("{verb} `{}`  {}", rule.marker, rule.place)];
    }
    let mut by_reason = BTreeMap::<_, Vec<&str>>::new();
    for (target, plan) in matrix.row(row) {
        // What is undecided comes first, since saving that lane again may settle it.
        let is_decided = !matches!(plan, Planned::Undecided(_));
        by_reason.entry((is_decided, word(plan), why(plan))).or_default().push(target.name());
    }
    let others: usize = by_reason.values().skip(MOST_REASONS).map(Vec::len).sum();
    let told = by_reason.into_iter().take(MOST_REASONS);
    let lines = told
        .map(|((_, word, why), machines)| format!("{word} on {}: {why}", words::some(machines, 3)));
    lines
        .chain((others > 0).then(|| format!("and {}", words::count(others, "more machine"))))
        .collect()
}
