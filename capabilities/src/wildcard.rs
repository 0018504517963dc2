//! The one wildcard syntax, shared by conditions and skiplist patterns.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

/// A pattern for a whole text. `*` stands for any run of characters, `\*` for a star, and
/// nothing else is special.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wildcard {
    /// The text between the wildcards: never empty, though any part may be.
    parts: Vec<String>,
}

impl Wildcard {
    /// Reads a pattern.
    pub fn new(pattern: &str) -> Self {
        let mut parts: Vec<String> = Vec::new();
        for piece in pattern.split('*') {
            match parts.last_mut() {
                Some(last) if last.ends_with('\\') => {
                    last.pop();
                    last.extend(["*", piece]);
                }
                _ => parts.push(piece.to_owned()),
            }
        }
        Self { parts }
    }

    /// The pattern that matches `text` alone.
    pub fn exactly(text: &str) -> Self {
        Self { parts: vec![text.to_owned()] }
    }

    /// The text before, between and after the wildcards.
    pub fn parts(&self) -> &[String] {
        &self.parts
    }

    /// Whether it matches the whole of `text`.
    pub fn matches(&self, text: &str) -> bool {
        let [head, middle @ .., tail] = &self.parts[..] else {
            return self.parts[0] == text;
        };
        text.strip_prefix(head)
            .and_then(|text| text.strip_suffix(tail))
            .and_then(|text| middle.iter().try_fold(text, |t, part| Some(t.split_once(part)?.1)))
            .is_some()
    }
}

impl FromStr for Wildcard {
    type Err = Infallible;

    fn from_str(pattern: &str) -> Result<Self, Infallible> {
        Ok(Self::new(pattern))
    }
}

impl fmt::Display for Wildcard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.parts.iter().map(|part| part.replace('*', "\\*")).collect();
        f.pad(&parts.join("*"))
    }
}

crate::serde_as_text!(Wildcard);

#[cfg(test)]
mod tests {
    use super::Wildcard;

    #[test]
    fn only_the_star_is_special() {
        for (pattern, text, expected) in [
            ("a", "a", true),
            ("a", "ab", false),
            ("*", "", true),
            ("a*a", "a", false),
            ("a*b*c", "a_c_b_c", true),
            ("a*b*c", "a_c_c", false),
            ("**é", "café", true),
            ("a?[b]", "a?[b]", true),
            ("a?", "ab", false),
            (r"a\*", "a*", true),
            (r"a\*", "ab", false),
        ] {
            assert_eq!(Wildcard::new(pattern).matches(text), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn an_exact_pattern_survives_printing() {
        for text in ["a*b", r"a\*", r"a\", "**"] {
            let pattern = Wildcard::exactly(text);
            assert_eq!(Wildcard::new(&pattern.to_string()), pattern);
        }
    }
}
