//! What a check has found, and how that is shown.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gpugate_capabilities::{Diagnostic, Severity};
use gpugate_engine::TextFile;
use gpugate_rules::Entry;
use serde::Serialize;

use super::github::Annotator;
use crate::output::{self, BAD, WARN, plain};
use crate::words::count;

#[derive(Default)]
pub struct Findings {
    /// Each list, and where its lines start.
    lists: HashMap<Arc<str>, (TextFile, Vec<usize>)>,
    found: Vec<(Arc<str>, Severity, Diagnostic)>,
}

/// A finding, placed as editors count: from 1, and in characters.
#[derive(Serialize)]
pub struct Located<'a> {
    pub severity: Severity,
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    pub message: &'a str,
    pub hint: Option<&'a str>,
}

impl Findings {
    pub fn add_list(&mut self, source: TextFile, problems: Vec<Diagnostic>) {
        let (name, line_starts) = (source.name.clone(), source.line_starts());
        self.found.extend(problems.into_iter().map(|p| (name.clone(), Severity::Error, p)));
        self.lists.insert(name, (source, line_starts));
    }

    pub fn error(&mut self, entry: &Entry, problem: Diagnostic) {
        self.found.push((entry.place.file.clone(), Severity::Error, problem));
    }

    pub fn warning(&mut self, entry: &Entry, problem: Diagnostic) {
        self.found.push((entry.place.file.clone(), Severity::Warning, problem));
    }

    /// The part of `span` that spells `word`, or else all of it.
    pub fn narrow(&self, entry: &Entry, span: Range<usize>, word: &str) -> Range<usize> {
        let text = &self.lists[&entry.place.file].0.text[span.clone()];
        let goes_on = |at: usize| text[at..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        let found = text.match_indices(word).find(|(at, _)| !goes_on(at + word.len()));
        found.map(|(at, _)| span.start + at).map_or(span, |at| at..at + word.len())
    }

    pub fn sort(&mut self) {
        self.found.sort_by(|a, b| (&a.0, a.2.span.start).cmp(&(&b.0, b.2.span.start)));
    }

    fn tally(&self, wanted: Severity) -> usize {
        self.found.iter().filter(|(_, severity, _)| *severity == wanted).count()
    }

    pub fn has_errors(&self) -> bool {
        self.tally(Severity::Error) > 0
    }

    pub fn to_json(&self) -> Vec<Located<'_>> {
        let found = self.found.iter();
        found.map(|(file, severity, problem)| self.locate(file, *severity, problem)).collect()
    }

    fn locate<'a>(
        &self,
        file: &'a str,
        severity: Severity,
        problem: &'a Diagnostic,
    ) -> Located<'a> {
        let (source, starts) = &self.lists[file];
        let position = |at: usize| {
            let line = starts.partition_point(|&start| start <= at);
            let before = &source.text[starts[line - 1]..source.text.floor_char_boundary(at)];
            (line, before.trim_start_matches('\u{feff}').chars().count() + 1)
        };
        let ((line, column), (end_line, end_column)) =
            (position(problem.span.start), position(problem.span.end));
        let (message, hint) = (&problem.message, problem.hint.as_deref());
        Located { severity, file, line, column, end_line, end_column, message, hint }
    }

    /// Only the lines at fault are handed to the renderer, whose time grows with what it is given.
    fn render(&self, at: &Located<'_>, span: &Range<usize>) -> String {
        let (source, starts) = &self.lists[at.file];
        let (start, end) = (starts[at.line - 1], starts.get(at.end_line).copied());
        let one_line = |text: &str| text.replace('\n', "\\n");
        let (message, hint) = (one_line(at.message), at.hint.map(one_line));
        let problem = Diagnostic { message, hint, span: span.start - start..span.end - start };
        let excerpt = &source.text[start..end.unwrap_or(source.text.len())];
        problem.render_excerpt(at.severity, (at.file, at.line), excerpt)
    }

    pub fn print(&self, entries: usize, unchecked: usize, root: &Path) -> io::Result<()> {
        let mut out = output::stdout();
        let annotator = Annotator::from_env(root);
        for (file, severity, problem) in &self.found {
            let at = self.locate(file, *severity, problem);
            let rendered = self.render(&at, &problem.span);
            let (label, rest) = rendered.split_once(':').unwrap_or(("", &rendered));
            let style = if *severity == Severity::Error { BAD } else { WARN };
            writeln!(out, "{style}{label}{style:#}:{}\n", plain(rest))?;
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
