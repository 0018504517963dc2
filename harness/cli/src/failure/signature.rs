//! Finds the text that tells one failure from the next, and is the same in every run.

use std::collections::{HashMap, HashSet};

use gpugate_rules::Failure;

use super::message::{driver_error, headline, lines, operands, sanitizer_finding};

const MAX_LENGTH: usize = 160;
/// What the standard library, libtest and gpugate say of many unrelated failures.
const STOCK_PHRASES: [&str; 20] = [
    "another thread panicked:",
    "called `Result::unwrap()` on an `Err` value:",
    "called `Option::unwrap()` on a `None` value",
    "assertion `left == right` failed",
    "assertion `left != right` failed",
    "Error:",
    "Any { .. }",
    "Box<dyn Any>",
    "explicit panic",
    "a panic with no message",
    "a scoped thread panicked",
    "not implemented",
    "not yet implemented",
    "internal error: entered unreachable code",
    "index out of bounds: the len is",
    "the test returned ExitCode(unix_exit_status",
    "the test returned ExitCode",
    // These are what a test sees after another thread has failed.
    "PoisonError { .. }",
    "RecvError",
    "SendError { .. }",
];
/// Words that say only that something failed.
const FILLER: [&str; 28] = [
    "actual",
    "and",
    "assert",
    "assertion",
    "but",
    "called",
    "err",
    "error",
    "expected",
    "fail",
    "failed",
    "failure",
    "false",
    "for",
    "found",
    "got",
    "index",
    "left",
    "none",
    "not",
    "panic",
    "panicked",
    "right",
    "test",
    "the",
    "true",
    "value",
    "was",
];

/// The stable parts of a set of failures' messages, by which each can be told from the others.
#[derive(Default)]
pub struct Signatures<'a> {
    /// In how many different messages each part occurs.
    uses: HashMap<&'a str, usize>,
}

impl<'a> Signatures<'a> {
    pub fn of(messages: impl IntoIterator<Item = &'a str>) -> Self {
        let mut uses = HashMap::new();
        let different = HashSet::<Vec<&str>>::from_iter(messages.into_iter().map(telling_parts));
        different.into_iter().flatten().for_each(|part| *uses.entry(part).or_default() += 1);
        Self { uses }
    }

    /// The text for an entry's `matches`. There is none if all that `message` says could be said of
    /// an unrelated failure too, or may change from run to run.
    pub fn find(&self, outcome: Failure, message: &'a str) -> Option<&'a str> {
        let first = headline(message);
        let text = match outcome {
            // Leave out the process's last output and the time limit, since both may change.
            Failure::Crash | Failure::Timeout => words(first)
                .find(|word| word.starts_with("SIG"))
                .or_else(|| first.matches("timed out").next())
                .or_else(|| self.best_part(first)),
            Failure::Fail => {
                if let Some(exact) = sanitizer_finding(message).or_else(|| fault(message)) {
                    return Some(exact);
                }
                with_driver_error(message)
                    .or_else(|| self.best_part(message))
                    .or_else(|| asserted_expression(first))
                    .or_else(|| both_values(message))
            }
        }?;
        let cut = text.floor_char_boundary(MAX_LENGTH);
        let cut = if cut < text.len() { text[..cut].rfind(' ').unwrap_or(cut) } else { cut };
        Some(text[..cut].trim_end())
    }

    /// The part that the fewest other messages have, and of those the longest.
    fn best_part(&self, message: &'a str) -> Option<&'a str> {
        let rank =
            |part: &&str| (self.uses.get(part).copied().unwrap_or(1), -(part.len() as isize));
        telling_parts(message).into_iter().min_by_key(rank)
    }
}

/// Whether `text` says more than that something failed.
pub fn is_telling(text: &str) -> bool {
    let own = without_stock_phrases(text);
    let has_value = || own.contains(|c: char| c.is_ascii_digit());
    !STOCK_PHRASES.iter().any(|phrase| phrase.contains(own.trim()))
        && (has_own_word(own) || has_value() || asserted_expression(own).is_some())
}

/// Whether two messages that have this one's first line are likely to have one cause.
pub fn tells_its_cause(message: &str) -> bool {
    let first = headline(message);
    let goes_on = first.ends_with(':') || sanitizer_finding(message).is_some();
    !goes_on && (!telling_parts(first).is_empty() || asserted_expression(first).is_some())
}

/// An entry excuses a fault on the device only if its `matches` names the fault.
fn fault(message: &str) -> Option<&str> {
    driver_error(message.rsplit_once("faulted the device: ")?.1)
}

/// A driver's error, with the test's own words before it if it has any.
fn with_driver_error(message: &str) -> Option<&str> {
    let name = driver_error(message)?;
    let through_name = &message[..offset(message, name) + name.len()];
    let line = through_name.lines().next_back()?;
    let part = stable_parts(without_stock_phrases(line)).pop()?;
    Some(if part.contains(' ') && part.len() <= MAX_LENGTH { part } else { name })
}

/// What a bare `assert!` says is source code, so even its numbers are stable.
fn asserted_expression(line: &str) -> Option<&str> {
    let expression = line.strip_prefix("assertion failed: ")?;
    (expression != "false").then_some(line)
}

/// The two values of a bare `assert_eq!`, if they are short and say enough. A plain number does not:
/// `right: 1` is also the start of `right: 1024`.
fn both_values(message: &str) -> Option<&str> {
    let [left, right] = operands(message)?;
    let text = message
        .get(offset(message, left) - "left: ".len()..offset(message, right) + right.len())?;
    let is_plain_number = |word: &str| word.parse::<f64>().is_ok();
    let is_stable = words(text).all(|word| is_plain_number(word) || !varies_between_runs(word));
    let says_enough = right.ends_with([']', ')', '}', '"']) || has_own_word(right);
    (text.len() <= MAX_LENGTH && is_stable && says_enough).then_some(text)
}

/// The stable parts of the first line that has some words of its own.
fn telling_parts(message: &str) -> Vec<&str> {
    let is_operand = |line: &&str| ["left:", "right:"].iter().any(|it| line.trim().starts_with(it));
    let own = lines(message).filter(|line| !is_operand(line)).map(|line| {
        let line = without_stock_phrases(line);
        let mut parts = stable_parts(line.strip_prefix("assertion failed: ").unwrap_or(line));
        parts.retain(|part| has_own_word(part));
        parts
    });
    own.into_iter().find(|parts| !parts.is_empty()).unwrap_or_default()
}

fn without_stock_phrases(line: &str) -> &str {
    STOCK_PHRASES.iter().fold(line, |rest, phrase| {
        let rest = rest.trim_start();
        // In "not implemented for f16", the phrase is the start of the test's own sentence.
        let goes_on = |after: &str| !phrase.ends_with([':', 's']) && after.starts_with(' ');
        rest.strip_prefix(phrase).filter(|after| !goes_on(after)).unwrap_or(rest)
    })
}

fn has_own_word(text: &str) -> bool {
    let is_own =
        |word: &str| word.len() >= 3 && !FILLER.iter().any(|it| it.eq_ignore_ascii_case(word));
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|it| it.starts_with(char::is_alphabetic))
        .any(is_own)
}

/// Where `part`, which is a slice of `text`, starts in it.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// Each run of characters that could be one name, number or path.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| !c.is_alphanumeric() && !"_-./\\:~".contains(c);
    line.split(ends_word).filter(|word| !word.is_empty())
}

/// Whether `word` is a number, an address, an id or a path. `f32` and `sm_90` are not.
fn varies_between_runs(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let starts_with_digit = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    let is_hex = word.len() >= 6 && digits > 0 && word.bytes().all(|b| b.is_ascii_hexdigit());
    word.split(['-', ':', '.']).any(starts_with_digit)
        || digits > 3
        || is_hex
        || word.contains(['/', '\\'])
        || word.contains(".rs")
}

/// What is left of `line` between the words that vary.
fn stable_parts(line: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for word in words(line).filter(|word| varies_between_runs(word)) {
        parts.push(&line[start..offset(line, word)]);
        start = offset(line, word) + word.len();
    }
    parts.push(&line[start..]);
    let is_loose = |c: char| c.is_whitespace() || ":,;=#@".contains(c);
    // The note that stands for the middle of a long message is not in the message that is judged.
    let parts = parts.into_iter().map(|part| part.trim_start_matches(" bytes left out]"));
    let parts = parts.flat_map(|part| part.split(char::is_control)).map(|part| {
        let part = part.trim_start_matches(|c| is_loose(c) || ")]}".contains(c));
        part.trim_end_matches(|c| is_loose(c) || "([{".contains(c))
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use gpugate_rules::Failure::{Crash, Fail, Timeout};

    use super::{Signatures, is_telling};

    const BARE: &str = "assertion `left == right` failed";

    #[test]
    fn what_changes_from_run_to_run_is_left_out() {
        #[rustfmt::skip]
        let cases = [
            (Fail, "field 17 was never written at 0x7ffd1c20", "was never written at"),
            (Fail, "bad f32 sum (src/sum.rs:41:9)", "bad f32 sum"),
            (Fail, "cannot open the cache /tmp/.tmpAbc/x.ptx", "cannot open the cache"),
            (Fail, "GPU-d1e2a3f4-aa11 fell off after 1.5s", "fell off after"),
            (Fail, "Error: DriverError(CUDA_ERROR_ILLEGAL_ADDRESS, \"x\")", "CUDA_ERROR_ILLEGAL_ADDRESS"),
            (Fail, "copy 3: the upload gave CUDA_ERROR_INVALID_VALUE", "the upload gave CUDA_ERROR_INVALID_VALUE"),
            (Fail, "CUDA_ERROR_NOT_READY\nand it faulted the device: CUDA_ERROR_ASSERT", "CUDA_ERROR_ASSERT"),
            (Fail, "assertion `left == right` failed: sums differ\n  left: 1", "sums differ"),
            (Fail, "assertion `left == right` failed\n  left: Busy\n right: Idle", "left: Busy\n right: Idle"),
            (Fail, "assertion `left != right` failed\n  left: [1.5]\n right: [1.5]", "left: [1.5]\n right: [1.5]"),
            (Fail, "assertion failed: n > 5", "assertion failed: n > 5"),
            (Fail, "called `Result::unwrap()` on an `Err` value: NotSupported", "NotSupported"),
            (Fail, "not implemented for f16", "not implemented for f16"),
            (Fail, "Error: RecvError\nanother thread panicked: no kernel image", "no kernel image"),
            (Fail, "odd [1, [99 bytes left out] 2]", "odd"),
            (Fail, "Invalid __global__ write of size 4 bytes\n    at fill(int *)+0x70 in a.cu:4",
                "Invalid __global__ write of size 4 bytes\n    at fill(int *)"),
            (Crash, "the test's process was killed by SIGSEGV in its body. Its last output:\nx", "SIGSEGV"),
            (Timeout, "the test timed out after 2s in its body", "timed out"),
        ];
        for (outcome, message, expected) in cases {
            assert_eq!(Signatures::default().find(outcome, message), Some(expected), "{message}");
        }
        let long = "é long ".repeat(99);
        assert_eq!(Signatures::default().find(Fail, &long).unwrap(), ["é long"; 20].join(" "));
    }

    #[test]
    fn what_any_failure_could_say_is_no_signature() {
        for message in [
            &format!("{BARE}\n  left: 0\n right: 1"),
            &format!("{BARE}\n  left: false\n right: true"),
            &format!("{BARE}\n  left: Ptr(0x7ffd01)\n right: Ptr(0x0)"),
            &format!("{BARE}\n  left: {:?}\n right: [0]", [1; 99]),
            "called `Option::unwrap()` on a `None` value",
            "called `Result::unwrap()` on an `Err` value: PoisonError { .. }",
            "index out of bounds: the len is 3 but the index is 4",
            "Error: 7\n\nStack backtrace:\n 0: some::frame",
            "expected 3, but got 4 at index 7",
            "the test returned ExitCode(unix_exit_status(3))",
            "assertion failed: false",
            "explicit panic",
            "not yet implemented",
            "the test failed",
            "0x1f 42",
        ] {
            assert_eq!(Signatures::default().find(Fail, message), None, "{message}");
        }
        assert!(![BARE, "failed", "unwrap()", "left == right"].into_iter().any(is_telling));
        assert!(["left: 17", "of memory", "assertion failed: a < b"].into_iter().all(is_telling));
    }

    #[test]
    fn the_part_that_other_failures_lack_is_preferred() {
        let messages =
            ["the output buffer differs at 3: wrong sign", "the output buffer differs at 7: NaN"];
        let signatures = Signatures::of(messages);
        assert_eq!(messages.map(|it| signatures.find(Fail, it).unwrap()), ["wrong sign", "NaN"]);
    }
}
