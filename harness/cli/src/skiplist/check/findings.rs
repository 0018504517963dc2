//! What a check has found, and how that is shown.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gpugate_capabilities::{Diagnostic, Severity};
use gpugate_engine::TextFile;
use gpugate_rules::Entry;

use super::github::Annotator;
use super::located::LocatedFinding;
use crate::output::{self, BAD, WARN, plain};
use crate::words::{count, first_few};

/// How many findings of one kind are shown in full.
const MOST_OF_A_KIND: usize = 10;
/// So many more are still quicker to read than to look up.
const FEW: usize = 2;

#[derive(Default)]
pub struct Findings {
    /// Each list, and where its lines start.
    lists: HashMap<Arc<str>, (TextFile, Vec<usize>)>,
    found: Vec<Finding>,
}

struct Finding {
    file: Arc<str>,
    severity: Severity,
    diagnostic: Diagnostic,
}

impl Findings {
    pub fn add_list(&mut self, source: TextFile, errors: Vec<Diagnostic>) {
        errors.into_iter().for_each(|error| self.add(&source.name, Severity::Error, error));
        let line_starts = source.line_starts();
        self.lists.insert(source.name.clone(), (source, line_starts));
    }

    fn add(&mut self, file: &Arc<str>, severity: Severity, diagnostic: Diagnostic) {
        self.found.push(Finding { file: file.clone(), severity, diagnostic });
    }

    pub fn error(&mut self, entry: &Entry, diagnostic: Diagnostic) {
        self.add(&entry.place.file, Severity::Error, diagnostic);
    }

    pub fn warning(&mut self, entry: &Entry, diagnostic: Diagnostic) {
        self.add(&entry.place.file, Severity::Warning, diagnostic);
    }

    /// The span of `word` within `span`, or all of `span` if the word is not there.
    pub fn narrow(&self, entry: &Entry, span: Range<usize>, word: &str) -> Range<usize> {
        let text = &self.lists[&entry.place.file].0.text[span.clone()];
        let goes_on = |at: usize| text[at..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        let found = text.match_indices(word).find(|(at, _)| !goes_on(at + word.len()));
        found.map(|(at, _)| span.start + at).map_or(span, |at| at..at + word.len())
    }

    pub fn sort(&mut self) {
        self.found.sort_by_key(|it| (it.file.clone(), it.diagnostic.span.start));
    }

    fn tally(&self, wanted: Severity) -> usize {
        self.found.iter().filter(|it| it.severity == wanted).count()
    }

    pub fn has_errors(&self) -> bool {
        self.tally(Severity::Error) > 0
    }

    pub fn to_json(&self) -> Vec<LocatedFinding<'_>> {
        self.found.iter().map(|finding| self.locate(finding)).collect()
    }

    fn locate<'a>(&self, finding: &'a Finding) -> LocatedFinding<'a> {
        let &Finding { ref file, severity, ref diagnostic } = finding;
        let (source, starts) = &self.lists[file];
        let position = |at: usize| {
            let line = starts.partition_point(|&start| start <= at);
            let before = &source.text[starts[line - 1]..source.text.floor_char_boundary(at)];
            (line, before.trim_start_matches('\u{feff}').chars().count() + 1)
        };
        let ((line, column), (end_line, end_column)) =
            (position(diagnostic.span.start), position(diagnostic.span.end));
        let (message, hint) = (&diagnostic.message, diagnostic.hint.as_deref());
        LocatedFinding { severity, file, line, column, end_line, end_column, message, hint }
    }

    /// The renderer is given only the lines at fault. With 125 findings in a list of 5,000 entries,
    /// that saves `check` a fifth of its time.
    fn render(&self, at: &LocatedFinding<'_>, span: &Range<usize>) -> String {
        let (source, starts) = &self.lists[at.file];
        let (start, end) = (starts[at.line - 1], starts.get(at.end_line).copied());
        let one_line = |text: &str| text.replace('\n', "\\n");
        let (message, hint) = (one_line(at.message), at.hint.map(one_line));
        let diagnostic = Diagnostic { message, hint, span: span.start - start..span.end - start };
        let excerpt = &source.text[start..end.unwrap_or(source.text.len())];
        diagnostic.render_excerpt(at.severity, (at.file, at.line), excerpt)
    }

    fn line_of(&self, finding: &Finding) -> usize {
        self.lists[&finding.file].1.partition_point(|&start| start <= finding.diagnostic.span.start)
    }

    /// The findings in order. Where many have the same words, they are one group. Where many differ
    /// only in the names that they quote, those after the first few are.
    fn by_fault(&self) -> Vec<Vec<&Finding>> {
        let exact = |it: &Finding| format!("{:?} {}", it.severity, it.diagnostic.message);
        let unquoted = |it: &Finding| String::from_iter(exact(it).split('`').step_by(2));
        let singles = self.found.iter().map(|finding| vec![finding]).collect();
        fold(fold(singles, exact, 1), unquoted, MOST_OF_A_KIND)
    }

    pub fn print(&self, entries: usize, unchecked: usize, root: &Path) -> io::Result<()> {
        let mut out = output::stdout();
        let annotator = Annotator::from_env(root);
        for alike in self.by_fault() {
            let (finding, others) = (alike[0], &alike[1..]);
            let at = self.locate(finding);
            let rendered = self.render(&at, &finding.diagnostic.span);
            let (label, rest) = rendered.split_once(':').unwrap_or(("", &rendered));
            let style = if at.severity == Severity::Error { BAD } else { WARN };
            writeln!(out, "{style}{label}{style:#}:{}", plain(rest))?;
            if !others.is_empty() {
                let lines = others.iter().map(|it| format!("{}:{}", it.file, self.line_of(it)));
                let (more, lines) = (others.len(), first_few(lines, 3));
                writeln!(
                    out,
                    "There are {more} more like this: {}. --json lists all.",
                    plain(&lines)
                )?;
            }
            writeln!(out)?;
            if let Some(annotator) = &annotator {
                writeln!(out, "{}", annotator.line(&at))?;
            }
        }
        if unchecked > 0 {
            let patterns = count(unchecked, "pattern");
            writeln!(out, "Not checked, as not every test binary was listed: {patterns}.")?;
        }
        writeln!(
            out,
            "Checked {entries} {} in {}: {}, {}.",
            if entries == 1 { "entry" } else { "entries" },
            count(self.lists.len(), "list"),
            count(self.tally(Severity::Error), "error"),
            count(self.tally(Severity::Warning), "warning"),
        )?;
        out.flush()
    }
}

/// Of the groups that have one `key`, keeps the first `kept`, and adds the rest to the last of
/// those. A rest of only a few is left as it is.
fn fold(
    mut groups: Vec<Vec<&Finding>>,
    key: impl Fn(&Finding) -> String,
    kept: usize,
) -> Vec<Vec<&Finding>> {
    let mut by_key = HashMap::<String, Vec<usize>>::new();
    for (index, group) in groups.iter().enumerate() {
        by_key.entry(key(group[0])).or_default().push(index);
    }
    for indices in by_key.values().filter(|indices| indices.len() > kept + FEW) {
        for &index in &indices[kept..] {
            let rest = std::mem::take(&mut groups[index]);
            groups[indices[kept - 1]].extend(rest);
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}
