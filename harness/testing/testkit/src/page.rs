//! A page of the manual, whose examples tests run.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::repository;

/// A Markdown file of the repository.
pub struct Page {
    /// All of it.
    pub text: String,
}

impl Page {
    /// The page at this path from the repository's top.
    pub fn read(path: &str) -> Self {
        let text = std::fs::read_to_string(repository().join(path));
        Self { text: text.unwrap_or_else(|error| panic!("{path}: {error}")).replace("\r\n", "\n") }
    }

    /// Its code blocks in this language, of which there must be some.
    #[track_caller]
    pub fn blocks(&self, language: &str) -> Vec<String> {
        self.chosen(language, |its, _| its == language)
    }

    /// Its code blocks whose first line is a comment that names `file`, likewise.
    #[track_caller]
    pub fn examples(&self, file: &str) -> Vec<String> {
        self.chosen(file, |_, code| code.lines().next().is_some_and(|line| line.ends_with(file)))
    }

    #[track_caller]
    fn chosen(&self, kind: &str, is_wanted: impl Fn(&str, &str) -> bool) -> Vec<String> {
        let (mut events, mut blocks) = (Parser::new(&self.text), Vec::new());
        while let Some(event) = events.next() {
            let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else {
                continue;
            };
            let code = String::from_iter(events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            }));
            blocks.extend(is_wanted(&language, &code).then_some(code));
        }
        assert!(!blocks.is_empty(), "the page has no {kind} example");
        blocks
    }
}
