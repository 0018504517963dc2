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

/// Whether it is a host's name and then a page, as `crbug.com/1236130` is. No owner on GitHub has
/// a dot in its name.
fn is_url_without_scheme(text: &str) -> bool {
    let Some((site, page)) = text.split_once('/') else { return false };
    let (host, port) = site.split_once(':').unwrap_or((site, "443"));
    let is_domain = |last: &str| last.len() > 1 && last.bytes().all(|b| b.is_ascii_alphabetic());
    host.split('.').all(is_name)
        && host.rsplit_once('.').is_some_and(|(_, last)| is_domain(last))
        && number(port).is_some()
        && !page.is_empty()
}

/// The URL with its scheme and host in lower case, since their case makes no difference.
fn normal_url(url: &str) -> String {
    let host_end = url.match_indices(['/', '?', '#']).nth(2).map_or(url.len(), |(at, _)| at);
    url[..host_end].to_lowercase() + &url[host_end..]
}

fn tracker(text: &str, lower: &str) -> Option<Tracker> {
    if is_url_without_scheme(text) {
        return tracker(&format!("https://{text}"), &format!("https://{lower}"));
    }
    if let Some(page) = lower.strip_prefix("https://").or_else(|| lower.strip_prefix("http://")) {
        let issue = page.strip_prefix("github.com/").and_then(|path| path.split_once("/issues/"));
        let is_url = !page.is_empty() && !page.contains(|c: char| c.is_whitespace() || c < ' ');
        let known = nvbug(page).or_else(|| issue.and_then(|(repo, id)| github(repo, id)));
        return known.or_else(|| is_url.then(|| Tracker::Url(normal_url(text))));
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
    use super::{Bug, BugError, Tracker};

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
    fn a_url_needs_no_scheme() {
        for text in [
            "crbug.com/1236130",
            "crbug.com/1236130#3",
            "bugs.test:8443/show_bug.cgi?id=7",
            "github.com/fixture/repo/issues/12",
            "nvbugspro.nvidia.com/bug/6952048",
        ] {
            assert_eq!(bug(text), bug(&format!("https://{text}")), "{text}");
        }
        assert_eq!(bug("crbug.com/1236130").to_string(), "crbug.com/1236130");
        assert_eq!(bug("Bugs.TEST/A-1").tracker(), &Tracker::Url("https://bugs.test/A-1".into()));
        assert_eq!(
            bug("fixture/repo.js#12").tracker(),
            &Tracker::GitHub("fixture/repo.js".into(), 12)
        );
        for text in [
            "crbug.com",
            "crbug.com/",
            "crbug.com/0000",
            "crbug.com/TODO",
            "crbug.com/1 and more",
            "see crbug.com/1",
            "src/lib.rs",
            "../notes/1",
            "12.4/13.1",
            "me@bugs.test/1",
            "javascript:a.bc/alert(1)",
            "ftp://bugs.test/1",
        ] {
            assert!(text.parse::<Bug>().is_err(), "{text}");
        }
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
