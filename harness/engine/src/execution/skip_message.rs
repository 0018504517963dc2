//! `skip_message = "TEXT"`: looks for the text in all that a body prints.

use crate::console::{Caller, Console};
use crate::sys::Stream;

/// How much of the line before the text is kept, for the skip's reason.
const LEAD: usize = 200;

/// A console that notes the first line to hold one of the texts.
pub(super) struct SkipWatch<'a> {
    inner: &'a mut dyn Console,
    texts: &'a [String],
    /// The end of each stream, since a text may come in two pieces.
    ends: [Vec<u8>; 2],
    pub found: Option<String>,
}

impl<'a> SkipWatch<'a> {
    pub fn new(inner: &'a mut dyn Console, texts: &'a [String]) -> Self {
        Self { inner, texts, ends: Default::default(), found: None }
    }
}

impl Console for SkipWatch<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.inner.output(stream, bytes);
        let longest = self.texts.iter().map(String::len).max();
        let Some(longest) = longest.filter(|_| self.found.is_none()) else { return };
        let end = &mut self.ends[stream as usize];
        end.extend_from_slice(bytes);
        let printed = String::from_utf8_lossy(end);
        self.found = self.texts.iter().find_map(|text| {
            let (before, after) = printed.split_once(text.as_str())?;
            let (before, after) = (before.rsplit('\n').next()?, after.split('\n').next()?);
            Some(format!("{before}{text}{after}").trim().to_owned())
        });
        end.drain(..end.len().saturating_sub(longest + LEAD));
    }

    fn notice(&mut self, text: &str) {
        self.inner.notice(text);
    }

    fn caller(&mut self) -> Caller {
        self.inner.caller()
    }
}

#[cfg(test)]
mod tests {
    use super::{Console, SkipWatch, Stream};
    use crate::console::Captured;

    #[test]
    fn the_text_is_found_however_the_output_is_cut() {
        let output =
            format!("{}\nf16 n\u{f6}t supported, skipping\n{}", "x".repeat(300), "y".repeat(300));
        for size in 1..40 {
            let (mut captured, texts) = (Captured::default(), ["n\u{f6}t supported".to_owned()]);
            let mut watch = SkipWatch::new(&mut captured, &texts);
            for piece in output.as_bytes().chunks(size) {
                watch.output(Stream::Out, piece);
                watch.output(Stream::Err, b"noise");
            }
            assert!(watch.found.unwrap().starts_with("f16 n\u{f6}t supported"));
            assert_eq!(captured.stdout, output.as_bytes());
        }
    }
}
