//! Takes entries and patterns out of a list's text, and adds them to it.
//!
//! toml_edit cannot do this job. It writes every line end as LF, drops the comments above a removed
//! entry, and drops the comment after the pattern that precedes a removed one.

use std::ops::Range;

use gpugate_rules::Entry;

use super::draft::array;

const SPACES: [char; 2] = [' ', '\t'];

/// Bytes to take out, along with the punctuation that would be left dangling.
pub enum Cut {
    /// An entry under its own header. The comments above the header stay.
    Lines(Range<usize>),
    /// An item of an array.
    Item(Range<usize>),
    /// Bytes, perhaps none, that give way to this text.
    Replace(Range<usize>, String),
}

impl Cut {
    pub fn of(entry: &Entry, patterns: &[usize], text: &str) -> Vec<Self> {
        if patterns.len() < entry.tests.len() {
            patterns.iter().map(|&index| Self::Item(entry.tests[index].span.clone())).collect()
        } else if text[entry.spans.header.clone()].starts_with('{') {
            vec![Self::Item(entry.spans.header.clone())]
        } else {
            vec![Self::Lines(lines_of(entry, text))]
        }
    }

    /// Adds the `new` patterns, which are quoted, to the end of the entry's `tests`, and takes out
    /// those at the `old` indices.
    pub fn extending(entry: &Entry, new: &[String], old: &[usize], text: &str) -> Vec<Self> {
        let last = entry.tests.len() - 1;
        let (span, keeps_last) = (entry.tests[last].span.clone(), !old.contains(&last));
        let others = old.iter().filter(|&&index| index != last);
        let mut cuts = Vec::from_iter(others.map(|&at| Self::Item(entry.tests[at].span.clone())));

        let before = text[..span.start].trim_end_matches(SPACES);
        let end = line_end(text, span.end);
        let rest = text[span.end..end].split('#').next().unwrap_or_default();
        let (newline, indent) = (newline_of(text), &text[before.len()..span.start]);
        let kept = keeps_last.then(|| text[span.clone()].to_owned());
        let all = Vec::from_iter(kept.into_iter().chain(new.iter().cloned()));
        cuts.push(if before.ends_with('=') {
            Self::Replace(span, array(&all).replace('\n', newline))
        } else if !before.ends_with('\n') {
            Self::Replace(span, all.join(", "))
        } else if keeps_last && rest.trim() == "," {
            Self::Replace(
                end..end,
                new.iter().map(|it| format!("{indent}{it},{newline}")).collect(),
            )
        } else {
            Self::Replace(span, all.join(&format!(",{newline}{indent}")))
        });
        cuts
    }

    pub fn span(&self) -> &Range<usize> {
        let (Self::Lines(span) | Self::Item(span) | Self::Replace(span, _)) = self;
        span
    }
}

/// The whole lines that `entry` is written on.
pub fn lines_of(entry: &Entry, text: &str) -> Range<usize> {
    let start = text[..entry.spans.header.start].trim_end_matches(SPACES).len();
    let start =
        text[..start].rfind(['\n', '\u{feff}']).map_or(0, |at| text.ceil_char_boundary(at + 1));
    start..line_end(text, entry.spans.end)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}

fn skip_spaces(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start_matches(SPACES).len()
}

/// Whether there is no line yet, or the last one is blank.
fn ends_with_blank_line(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').lines().next_back().is_none_or(|l| l.trim().is_empty())
}

/// The part `within` of `text`, without the cuts, which are in order.
pub fn without(text: &str, within: Range<usize>, cuts: &[Cut]) -> String {
    let (mut kept, mut at) = (String::with_capacity(within.len()), within.start);
    let text = &text[..within.end];
    for cut in cuts {
        kept += &text[at..cut.span().start.max(at)];
        at = at.max(cut.span().end);
        at = match cut {
            Cut::Lines(_) => close_gap(&mut kept, text, at),
            Cut::Item(_) => close_array(&mut kept, text, at),
            Cut::Replace(_, new) => {
                kept += new;
                at
            }
        };
    }
    kept + &text[at..]
}

/// Leaves one blank line where an entry was removed, or none at the end of the list. Returns the
/// position from which to copy on.
fn close_gap(kept: &mut String, text: &str, mut at: usize) -> usize {
    while ends_with_blank_line(kept)
        && at < text.len()
        && text[at..line_end(text, at)].trim().is_empty()
    {
        at = line_end(text, at);
    }
    if at == text.len() {
        let last = kept.trim_end().len();
        kept.truncate(if ends_with_blank_line(&kept[..last]) {
            last
        } else {
            line_end(kept, last)
        });
    }
    at
}

/// Drops the comma of the array item that ended at `end`, and its line if nothing else was on it.
/// Returns the position from which to copy on.
fn close_array(kept: &mut String, text: &str, end: usize) -> usize {
    let mut comma = end;
    while let Some(first) = text[comma..].chars().next().filter(|c| c.is_whitespace() || *c == '#')
    {
        comma = if first == '#' { line_end(text, comma) } else { comma + 1 };
    }
    let has_comma = text[comma..].starts_with(',');
    let after = skip_spaces(text, if has_comma { comma + 1 } else { end });
    let before = kept.trim_end_matches(SPACES).len();
    let ends_line = text[after..].starts_with(['\r', '\n', '#']);
    if ends_line && kept[..before].ends_with('\n') {
        kept.truncate(before);
        return line_end(text, after);
    }
    if !has_comma {
        kept.truncate(before - usize::from(kept[..before].ends_with(',')));
        return end;
    }
    if ends_line || text[after..].starts_with(']') {
        kept.truncate(before);
        return comma + 1;
    }
    after
}

fn newline_of(text: &str) -> &'static str {
    let is_crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    if is_crlf { "\r\n" } else { "\n" }
}

/// Appends the entries to `text`, with the line ends that `text` has.
pub fn append(mut text: String, entries: &[String]) -> String {
    let newline = newline_of(&text);
    for entry in entries {
        if !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n') {
            text += newline;
        }
        if !ends_with_blank_line(&text) {
            text += newline;
        }
        text += &entry.replace('\n', newline);
    }
    text
}

#[cfg(test)]
mod tests {
    use gpugate_engine::{TextFile, lists};

    use super::{Cut, append, without};

    /// `list` without the patterns that start with `x`.
    fn cut(list: &str) -> String {
        let source = TextFile { name: "a".into(), text: list.to_owned() };
        let mut cuts = Vec::new();
        for entry in lists::parse_sound(&source).unwrap() {
            let goes = |&index: &usize| entry.tests[index].wildcard.to_string().starts_with('x');
            cuts.extend(Cut::of(
                &entry,
                &Vec::from_iter((0..entry.tests.len()).filter(goes)),
                list,
            ));
        }
        without(list, 0..list.len(), &cuts)
    }

    #[track_caller]
    fn check(before: &str, after: &str) {
        assert_eq!(cut(before), after);
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(cut(&windows(before)), windows(after));
    }

    #[test]
    fn a_pattern_goes_with_its_comma_and_its_own_line() {
        for (before, after) in [
            ("['x', 'a', 'x,#', 'b', 'x', 'x']", "['a', 'b']"),
            ("[ 'a','x' ] # all", "[ 'a' ] # all"),
            ("['a', 'x', ]", "['a', ]"),
            (
                "[\n  # up\n  'x', # own\n  'a', # kept\n  'x' # own\n]",
                "[\n  # up\n  'a', # kept\n]",
            ),
            ("[\n  'a', 'x', # both\n  'x', 'b',\n  'x', 'x',\n]", "[\n  'a', # both\n  'b',\n]"),
            ("[ 'x'\n, 'a'\n]", "[ 'a'\n]"),
        ] {
            let list = |tests| format!("[[skip]]\ntests = {tests}\nreason = 'r'\n");
            check(&list(before), &list(after));
        }
    }

    #[test]
    fn an_entry_goes_and_the_comments_around_it_stay() {
        let spell = |list: &str| {
            let entry = |name| format!("[[skip]]\ntests = '{name}' # own\nreason = 'r'\n");
            list.replace('A', &entry("a")).replace('X', &entry("x"))
        };
        for (before, after) in [
            ("X", ""),
            ("X\nA\nX\nX\nA\nX", "A\nA"),
            ("# up\nX\n# next\nA", "# up\n\n# next\nA"),
            ("# up\n\n  X# end", "# up\n\n# end"),
            ("A\n[[mark]]\ntests = 'x'\n[mark.thread_unsafe]\nreason = 'r'", "A"),
            (
                "skip = [\n  { tests = 'x', reason = 'r' },\n  { tests = ['a', 'x'], reason = 'r' },\n]",
                "skip = [\n  { tests = ['a'], reason = 'r' },\n]",
            ),
        ] {
            check(&spell(before), &spell(after));
        }
    }

    #[test]
    fn new_patterns_join_an_entry_in_its_own_layout() {
        for (before, after) in [
            ("'a' # one", "['a', 'n'] # one"),
            ("'x'", "['n']"),
            ("['a', 'x', 'b']", "['a', 'b', 'n']"),
            ("['x', 'x',]", "['n',]"),
            ("[\n  'x',\n  'a', # own\n]", "[\n  'a', # own\n  'n',\n]"),
            ("[\n  'a', # own\n  'x',\n]", "[\n  'a', # own\n  'n',\n]"),
            ("[\n  'a'\n]", "[\n  'a',\n  'n'\n]"),
        ] {
            for newline in ["\n", "\r\n"] {
                let list = |tests| {
                    format!("[[skip]]\ntests = {tests}\nreason = 'r'\n").replace('\n', newline)
                };
                let source = TextFile { name: "a".into(), text: list(before) };
                let (entry, text) = (&lists::parse_sound(&source).unwrap()[0], &source.text);
                let goes = |&index: &usize| entry.tests[index].wildcard.matches("x");
                let old = Vec::from_iter((0..entry.tests.len()).filter(goes));
                let cuts = Cut::extending(entry, &["'n'".to_owned()], &old, text);
                assert_eq!(without(text, 0..text.len(), &cuts), list(after));
            }
        }
    }

    #[test]
    fn new_entries_follow_one_gap_in_the_lists_own_line_ends() {
        let entries = ["a\nb\n".to_owned(), "c\n".to_owned()];
        assert_eq!(append("\u{feff}".into(), &entries), "\u{feff}a\nb\n\nc\n");
        assert_eq!(append("#\n\n".into(), &entries), "#\n\na\nb\n\nc\n");
        assert_eq!(append("#\r\n#".into(), &entries), "#\r\n#\r\n\r\na\r\nb\r\n\r\nc\r\n");
    }
}
