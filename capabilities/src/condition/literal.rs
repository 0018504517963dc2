//! Reads a literal as a value of the fact that it is compared with.

use super::lex::{Token, TokenKind};
use super::syntax::{Literal, Operator};
use crate::catalogue::Type;
use crate::catalogue::declared::current_word;
use crate::fact::quoted;
use crate::{Diagnostic, Fact, Size, Value, Version, did_you_mean, nearest};

pub(super) fn literal(
    fact: &Fact,
    token: &Token<'_>,
    operator: Operator,
) -> Result<Literal, Diagnostic> {
    let (content, text, is_quoted) = match &token.kind {
        TokenKind::Word(word) => (*word, (*word).to_owned(), false),
        TokenKind::Quoted(text) => (text.as_str(), quoted(text), true),
        _ => return Err(Diagnostic::new("expected a value", token.span.clone())),
    };
    let value = match fact.spec().ty {
        Type::Bool => {
            let flag = content.to_lowercase().parse();
            flag.map(Value::Bool).map_err(|_| format!("write `{fact}` or `!{fact}`"))
        }
        Type::Int => integer(content).ok_or_else(|| "expected an integer".to_owned()),
        Type::Size => content.parse().map(Value::Size).map_err(str::to_owned),
        Type::Version { max_major, parts } => {
            // A version that is cut short would never be equal, though it can be ordered.
            version(fact, content, max_major, if operator.needs_order() { 1 } else { parts })
        }
        Type::Library => version(fact, content, 99, 1),
        Type::Text if is_quoted => Ok(Value::Text(content.to_owned())),
        Type::Text => Err(format!("text goes in quotes: {}", quoted(content))),
        Type::Word(words) => word(content, words, is_quoted),
    };
    match value {
        Ok(value) => Ok(Literal { value, text }),
        Err(hint) => {
            Err(Diagnostic::new(format!("`{fact}` cannot be {text}"), token.span.clone())
                .hint(hint))
        }
    }
}

/// The text that a variable's value is compared with.
pub(super) fn variable_value(variable: &Fact, token: &Token<'_>) -> Result<String, Diagnostic> {
    let error = |message: String| Diagnostic::new(message, token.span.clone());
    match &token.kind {
        TokenKind::Quoted(text) if text.contains('\0') => {
            Err(error(format!("`{variable}` cannot hold a NUL character")).hint("remove it"))
        }
        TokenKind::Quoted(text) => Ok(text.clone()),
        TokenKind::Word("env") => Err(error("two variables cannot be compared".to_owned())
            .hint("compare each with text in quotes")),
        TokenKind::Word(word) => Err(error(format!("`{variable}` cannot be {word}"))
            .hint(format!("text goes in quotes: {}", quoted(word)))),
        _ => Err(error("expected text in quotes".to_owned())),
    }
}

fn integer(text: &str) -> Option<Value> {
    text.parse().map(Value::Int).or_else(|_| text.parse::<Size>().map(Value::Size)).ok()
}

fn version(fact: &Fact, text: &str, max_major: u32, parts: usize) -> Result<Value, String> {
    let version: Version = text.parse()?;
    let major = version.part(0);
    if major > max_major {
        // People copy the packed forms: sm_90, and CUDA_VERSION 12040.
        let meant = match major {
            ..1000 => Version::new(major / 10, major % 10),
            _ => Version::packed(major),
        };
        return Err(format!("no version is that high; did you mean `{meant}`?"));
    }
    if version.parts().len() < parts {
        return Err(format!("for a whole series, write `{fact} ~ '{text}.*'`"));
    }
    Ok(Value::Version(version))
}

/// A word that this release does not know is accepted in quotes, unless it looks like a typo.
fn word(text: &str, words: &[&str], is_quoted: bool) -> Result<Value, String> {
    let word = current_word(text.to_lowercase());
    let is_new = is_quoted && nearest(&word, words.iter().copied()).is_none();
    if is_new || words.contains(&word.as_str()) {
        Ok(Value::Text(word))
    } else {
        Err(did_you_mean(text, words))
    }
}
