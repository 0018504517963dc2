//! Errors that point at a place in some text.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// What is wrong, where, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// The bytes of the source that it is about.
    pub span: Range<usize>,
    /// What to do.
    pub hint: Option<String>,
}

/// Whether a diagnostic stops the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

impl Diagnostic {
    /// A diagnostic with no hint.
    pub fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span, hint: None }
    }

    /// Adds what to do.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Shows the diagnostic as rustc would, under the line of `source` that it is about.
    pub fn render(&self, severity: Severity, origin: &str, source: &str) -> String {
        self.render_excerpt(severity, (origin, 1), source)
    }

    /// Like [`render`](Self::render), where `source` is the part of a file from a given line on.
    pub fn render_excerpt(
        &self,
        severity: Severity,
        (origin, first_line): (&str, usize),
        source: &str,
    ) -> String {
        let level = match severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        // An editor shows no byte-order mark, and so counts no column for it.
        let shown = source.trim_start_matches('\u{feff}');
        let [start, end] = [self.span.start, self.span.end]
            .map(|at| at.saturating_sub(source.len() - shown.len()));
        let span = shown.floor_char_boundary(start)..shown.ceil_char_boundary(end);
        let mark = AnnotationKind::Primary.span(span).label(self.hint.as_deref());
        let snippet = Snippet::source(shown).line_start(first_line).path(origin).annotation(mark);
        Renderer::plain().render(&[level.primary_title(&self.message).element(snippet)])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, ": {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let limit = word.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= limit)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= limit)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A hint for an unknown `word`: the nearest of `known`, or else all of them.
pub fn did_you_mean(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("expected one of: {}", known.join(", ")),
    }
}
