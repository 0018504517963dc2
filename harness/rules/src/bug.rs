//! Bug ids.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// The id of a real bug. Two spellings of one bug are equal.
#[derive(Debug, Clone)]
pub struct Bug {
    text: String,
    tracker: Tracker,
}

/// Where a bug is tracked, and its id there.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracker {
    /// `nvbug N`.
    Nvbug(u64),
    /// `owner/repo#N`, with the repository in lower case.
    GitHub(String, u64),
    /// `KEY-N`, with the key in upper case.
    Keyed(String, u64),
    /// The address of a page in any other tracker.
    Url(String),
}

/// Why some text is not a bug id.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BugError {
    /// It is a placeholder, such as `TODO`, for a bug that nobody has filed.
    #[error("`{0}` is a placeholder: file the bug, and give its id")]
    Placeholder(String),
    /// It has none of the accepted forms.
    #[error("`{0}` is not a bug id: write `nvbug N`, `owner/repo#N`, `KEY-N` or a URL")]
    Malformed(String),
}

impl Bug {
    /// Where it is tracked.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }
}

fn is_placeholder(lower: &str) -> bool {
    const WORDS: [&str; 8] = ["todo", "tbd", "fixme", "none", "n/a", "unknown", "n", "?"];
    let last = lower.trim_end_matches('/').rsplit(['/', '#', '-', ' ', ':', '=']).next();
    let id = last.unwrap_or(lower).trim_start_matches("nvbug").trim_start_matches('s');
    let repeats = |character, least| id.len() >= least && id.chars().all(|c| c == character);
    let has_word = WORDS.contains(&id) || lower.starts_with("todo");
    has_word || repeats('0', 1) || repeats('9', 4) || repeats('x', 3)
}

fn number(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn nvbug(lower: &str) -> Option<Tracker> {
    let rest = lower.strip_prefix("nvbug").or_else(|| lower.strip_prefix("nv bug"))?;
    let rest = ["spro.nvidia.com/bug", "s.nvidia.com", "s", ""]
        .into_iter()
        .find_map(|suffix| rest.strip_prefix(suffix))?;
    number(rest.trim_matches([' ', '\u{a0}', '#', '-', '_', '/', ':'])).map(Tracker::Nvbug)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn github(repository: &str, id: &str) -> Option<Tracker> {
    let (owner, name) = repository.split_once('/')?;
    (is_name(owner) && is_name(name)).then_some(Tracker::GitHub(repository.into(), number(id)?))
}

fn tracker(text: &str, lower: &str) -> Option<Tracker> {
    if let Some(page) = lower.strip_prefix("https://").or_else(|| lower.strip_prefix("http://")) {
        let issue = page.strip_prefix("github.com/").and_then(|path| path.split_once("/issues/"));
        let is_url = !page.is_empty() && !page.contains(|c: char| c.is_whitespace() || c < ' ');
        let known = nvbug(page).or_else(|| issue.and_then(|(repo, id)| github(repo, id)));
        return known.or_else(|| is_url.then(|| Tracker::Url(text.to_owned())));
    }
    let keyed = || {
        let (key, id) = lower.rsplit_once('-')?;
        let is_key = is_name(key) && key.starts_with(char::is_alphabetic);
        is_key.then_some(Tracker::Keyed(key.to_uppercase(), number(id)?))
    };
    nvbug(lower).or_else(|| lower.split_once('#').and_then(|(r, id)| github(r, id))).or_else(keyed)
}

impl FromStr for Bug {
    type Err = BugError;

    fn from_str(text: &str) -> Result<Self, BugError> {
        let text = text.trim();
        let lower = text.to_lowercase();
        if is_placeholder(&lower) {
            return Err(BugError::Placeholder(text.to_owned()));
        }
        let tracker = tracker(text, &lower).ok_or_else(|| BugError::Malformed(text.to_owned()))?;
        let text = match &tracker {
            Tracker::Nvbug(id) => format!("nvbug {id}"),
            Tracker::Keyed(key, id) => format!("{key}-{id}"),
            Tracker::GitHub(..) | Tracker::Url(_) => text.to_owned(),
        };
        Ok(Self { text, tracker })
    }
}

impl fmt::Display for Bug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl PartialEq for Bug {
    fn eq(&self, other: &Self) -> bool {
        self.tracker == other.tracker
    }
}

impl Eq for Bug {}

impl Ord for Bug {
    fn cmp(&self, other: &Self) -> Ordering {
        self.tracker.cmp(&other.tracker)
    }
}

impl PartialOrd for Bug {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

gpugate_capabilities::serde_as_text!(Bug);

#[cfg(test)]
mod tests {
    use super::{Bug, BugError};

    fn bug(text: &str) -> Bug {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_bug_are_equal() {
        for text in [
            "NVBUG-6952048",
            "nvbugs/6952048",
            " NVBug #6952048 ",
            "nvbug6952048",
            "nvbug: 6952048",
            "https://nvbugspro.nvidia.com/bug/6952048",
        ] {
            assert_eq!(bug(text).to_string(), "nvbug 6952048");
        }
        assert_eq!(bug("Fixture/Repo#12"), bug("https://github.com/fixture/repo/issues/12"));
        assert_eq!(bug("fixture-7").to_string(), "FIXTURE-7");
        assert_ne!(bug("fixture-7"), bug("fixture-8"));
    }

    #[test]
    fn placeholders_and_prose_are_refused() {
        for text in
            ["TODO", "nvbug 0000", "nvbug9999", "nvbug XXXX", "a/b#0", "https://b.test/0000"]
        {
            assert_eq!(text.parse::<Bug>(), Err(BugError::Placeholder(text.into())));
        }
        for text in ["", "6952048", "#12", "it is broken", "nvbug", "javascript:alert(1)"] {
            assert_eq!(text.parse::<Bug>(), Err(BugError::Malformed(text.into())));
        }
    }
}
