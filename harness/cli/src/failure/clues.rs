//! Picks from a failure what a summary shows below its first line.

use super::message::{headline, lines, operands};
use super::signature::tells_its_cause;

/// The most characters that are shown of an assertion's value.
const VALUE_WIDTH: usize = 100;
/// How many of them come before the first difference.
const CONTEXT: usize = 30;

/// An assertion's two values. If the first line of `message` could be any failure's, also what
/// follows it, and the place of the panic in the test's `output`.
pub fn clues(message: &str, output: &str) -> Vec<String> {
    let mut clues = Vec::new();
    if let Some([left, right]) = operands(message) {
        let start = match first_difference(left, right) {
            Some(at) if at + CONTEXT > VALUE_WIDTH => at - CONTEXT,
            _ => 0,
        };
        clues.push(format!(" left: {}", excerpt(left, start)));
        clues.push(format!("right: {}", excerpt(right, start)));
    }
    if !tells_its_cause(message) {
        if clues.is_empty() {
            let rest = Vec::from_iter(lines(message).skip(1));
            // Of what a process printed before it crashed, the end says most.
            let is_output = headline(message).ends_with("last output:");
            let start = if is_output { rest.len().saturating_sub(2) } else { 0 };
            clues.extend(rest[start..].iter().take(2).map(|line| line.trim().to_owned()));
        }
        clues.extend(panic_place(output).map(|place| format!("at {place}")));
    }
    clues
}

/// Of a value that was too long to store, only what comes before its missing middle is compared.
fn first_difference(left: &str, right: &str) -> Option<usize> {
    let [left, right] = [left, right].map(|value| {
        let before_note =
            value.split_once(" bytes left out]").and_then(|it| it.0.rsplit_once(" ["));
        before_note.map_or(value, |(start, _)| start).chars()
    });
    left.zip(right).position(|(a, b)| a != b)
}

/// The characters of `value` from `start` on, with a mark at each end that is cut.
fn excerpt(value: &str, start: usize) -> String {
    let mut characters = value.chars().skip(start);
    let shown = String::from_iter(characters.by_ref().take(VALUE_WIDTH));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", mark(start > 0), mark(characters.next().is_some()))
}

fn panic_place(output: &str) -> Option<&str> {
    let (_, rest) = output.rsplit_once(" panicked at ")?;
    rest.lines().next()?.strip_suffix(':')
}

#[cfg(test)]
mod tests {
    use super::clues;

    #[test]
    fn a_crash_is_shown_by_the_end_of_its_output() {
        let message =
            "the test's process was killed by SIGABRT. Its last output:\na\nb\nout of memory";
        assert_eq!(clues(message, ""), ["b", "out of memory"]);
    }

    #[test]
    fn long_values_are_shown_where_they_first_differ() {
        let (left, mut right) = ([0; 900], [0; 900]);
        right[500] = 7;
        let message = format!("assertion failed: sums differ\n  left: {left:?}\n right: {right:?}");
        let [left, right] = &clues(&message, "")[..] else { panic!("{message}") };
        assert!(left.starts_with(" left: …0, 0") && left.ends_with('…') && !left.contains('7'));
        assert!(right.contains("0, 7, 0") && right.len() == left.len(), "{right}");
    }
}
