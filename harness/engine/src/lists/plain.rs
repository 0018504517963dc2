//! The quick way through a list that keeps to plain TOML: `[[table]]` headers, bare keys, strings,
//! flags, numbers, dates and arrays of those.
//!
//! Each test binary reads the lists unoptimised, where the TOML parser takes many times as long as
//! these byte loops. They only ever accept: all else, every error included, is left to that parser.

use gpugate_rules::Table;
use gpugate_rules::notation::Datum;
use toml::de::DeValue;
use toml::value::Datetime;

use super::{Field, Span, Written, document};

/// The entries of `text`, unless any of it is not plain.
pub(super) fn scan(text: &str) -> Option<Vec<Written>> {
    let at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let mut scanner = Scanner { text, bytes: text.as_bytes(), at };
    let mut entries: Vec<Written> = Vec::new();
    loop {
        scanner.skip_lines();
        if scanner.at == text.len() {
            return Some(entries);
        }
        if scanner.peek() == b'[' {
            entries.push(scanner.header()?);
        } else {
            let (field, fields) = (scanner.field()?, &mut entries.last_mut()?.fields);
            // The bound keeps the search for a repeated key short. No entry takes as many.
            if fields.len() == 32 || fields.iter().any(|earlier| earlier.key == field.key) {
                return None;
            }
            fields.push(field);
        }
        scanner.skip_to_line_end();
        if !scanner.line_end() && scanner.at < text.len() {
            return None;
        }
    }
}

struct Scanner<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    /// The next byte, or at the end one that nothing accepts.
    fn peek(&self) -> u8 {
        if self.at < self.bytes.len() { self.bytes[self.at] } else { 0 }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += found as usize;
        found
    }

    fn skip_spaces(&mut self) {
        while let b' ' | b'\t' = self.peek() {
            self.at += 1;
        }
    }

    /// Goes on to a control character, or either of these.
    fn skip_text(&mut self, quote: u8, escape: u8) {
        let (bytes, mut at) = (self.bytes, self.at);
        let end = bytes.len();
        while at < end {
            let byte = bytes[at];
            if byte == quote || byte == escape || byte == 0x7f || byte < b' ' && byte != b'\t' {
                break;
            }
            at += 1;
        }
        self.at = at;
    }

    fn skip_to_line_end(&mut self) {
        self.skip_spaces();
        if self.peek() == b'#' {
            self.skip_text(0, 0);
        }
    }

    fn line_end(&mut self) -> bool {
        if self.peek() == b'\r' && self.bytes.get(self.at + 1) == Some(&b'\n') {
            self.at += 1;
        }
        self.eat(b'\n')
    }

    fn skip_lines(&mut self) {
        self.skip_to_line_end();
        while self.line_end() {
            self.skip_to_line_end();
        }
    }

    fn word(&mut self) -> &'a str {
        let start = self.at;
        while let b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' = self.peek() {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    fn header(&mut self) -> Option<Written> {
        let start = self.at;
        (self.eat(b'[') && self.eat(b'[')).then_some(())?;
        let table = Table::named(self.word())?;
        (self.eat(b']') && self.eat(b']')).then_some(())?;
        Some(Written { table, header: start..self.at, fields: Vec::with_capacity(8) })
    }

    fn field(&mut self) -> Option<Field> {
        let (start, key) = (self.at, self.word());
        let key_at = start..self.at;
        self.skip_spaces();
        if key.is_empty() || !self.eat(b'=') {
            return None;
        }
        self.skip_spaces();
        let start = self.at;
        let value = if self.eat(b'[') { self.list(key, &key_at)? } else { self.scalar()? };
        Some(Field { key: key.to_owned(), key_at, value, value_at: start..self.at })
    }

    fn list(&mut self, key: &str, key_at: &Span) -> Option<Datum<Span>> {
        let (mut items, mut has_comma) = (Vec::new(), true);
        loop {
            self.skip_lines();
            if self.eat(b']') {
                return Some(Datum::List(items));
            }
            has_comma.then_some(())?;
            let (start, value) = (self.at, self.scalar()?);
            let (key, key_at) = (key.to_owned(), key_at.clone());
            items.push(Field { key, key_at, value, value_at: start..self.at });
            has_comma = self.eat(b',');
        }
    }

    /// One that has escapes or spans lines is decoded by the TOML parser.
    fn string(&mut self, quote: u8) -> Option<String> {
        let (start, escape) = (self.at, if quote == b'"' { b'\\' } else { 0 });
        self.at += 1;
        self.skip_text(quote, escape);
        if self.eat(quote) {
            if self.at > start + 2 || !self.eat(quote) {
                return Some(self.text[start + 1..self.at - 1].to_owned());
            }
            self.at += self.text[self.at..].find(&self.text[start..self.at])? + 3;
        } else {
            while self.eat(b'\\') {
                self.at += 1;
                self.skip_text(quote, escape);
            }
            self.eat(quote).then_some(())?;
        }
        let spelling = &self.text[start..self.at];
        Some(document::text_of(DeValue::parse(spelling).ok()?.get_ref().as_str()?, spelling))
    }

    fn scalar(&mut self) -> Option<Datum<Span>> {
        if let quote @ (b'"' | b'\'') = self.peek() {
            return self.string(quote).map(Datum::Text);
        }
        let word = self.word();
        match word.as_bytes() {
            b"true" => Some(Datum::Bool(true)),
            b"false" => Some(Datum::Bool(false)),
            [_, _, _, _, b'-', _, _, b'-', _, _] => {
                word.parse::<Datetime>().ok().map(|_| Datum::Text(word.to_owned()))
            }
            b"0" | [b'1'..=b'9', ..] => word.parse().ok().map(Datum::Int),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::super::document;
    use super::scan;

    const PLAIN: &str = "\u{feff}# é\n[[xfail]] # x\r\ntests = [\n  \"a\", # one\n\t'b\\*',\n]\n\
        strict=false\nreview_by = 2027-07-01\n\n[[mark]]\n tests = \"\"\nthreads = 10\nx = [0, true]\n\
        y = \"a\\\"\\n\"\nz = \"\"\"\r\na\"\r\n\"\"\"\nw = '''b'''";

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "", "\"", "'", "\"\"\"", "''", "\\", "\\n", "\n", "\r", "\r\n", "#", ",", "[", "]", "[[skip]]",
        "=", " ", "\t", "0", "9", "-", "_", ".", "é", "\0", "\x7f", "\u{feff}", "\nx = 1\n", "{", "T",
    ];

    fn agrees(text: &str) -> bool {
        let Some(scanned) = scan(text) else { return false };
        let (parsed, problems) = document::parse(text);
        assert_eq!((format!("{scanned:?}"), vec![]), (format!("{parsed:?}"), problems), "{text:?}");
        true
    }

    #[test]
    fn a_plain_list_takes_the_quick_way() {
        assert!(agrees(PLAIN));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 8000,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_it_accepts_the_toml_parser_reads_alike(
            edits in prop::collection::vec((any::<Index>(), 0..3usize, select(PIECES)), 1..3),
        ) {
            let mut text = PLAIN.to_owned();
            for (at, length, piece) in edits {
                let start = text.floor_char_boundary(at.index(text.len() + 1));
                text.replace_range(start..text.ceil_char_boundary(start + length), piece);
            }
            agrees(&text);
        }
    }
}
