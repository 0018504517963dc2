//! Splits a condition into tokens.

use std::ops::Range;

use winnow::combinator::{alt, delimited, opt, repeat};
use winnow::token::{none_of, take_while};
use winnow::{Parser, Result as Lexed};

use crate::Diagnostic;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum TokenKind<'a> {
    /// A fact's name, a number, a version, a size or an enumeration's word.
    Word(&'a str),
    Quoted(String),
    Symbol(&'a str),
    End,
}

#[derive(Debug, Clone)]
pub(super) struct Token<'a> {
    pub kind: TokenKind<'a>,
    pub span: Range<usize>,
}

fn quoted<'a>(quote: char) -> impl FnMut(&mut &'a str) -> Lexed<String> {
    move |input| {
        let character = alt((none_of(quote), (quote, quote).value(quote)));
        delimited(quote, repeat(0.., character), quote).parse_next(input)
    }
}

fn token<'a>(input: &mut &'a str) -> Lexed<TokenKind<'a>> {
    let word = (opt('-'), take_while(1.., |c: char| c.is_alphanumeric() || c == '_' || c == '.'));
    let pair = alt(("&&", "||", "==", "!=", "<=", ">="));
    let single = take_while(1, ['!', '<', '>', '~', '(', ')', '[', ']', ',']);
    alt((
        word.take().map(TokenKind::Word),
        alt((pair, single)).map(TokenKind::Symbol),
        alt((quoted('\''), quoted('"'))).map(TokenKind::Quoted),
    ))
    .parse_next(input)
}

/// The tokens of `text`, the last of them being [`TokenKind::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, Diagnostic> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let kind = token(&mut rest).map_err(|_| unexpected_character(first, start))?;
        tokens.push(Token { kind, span: start..text.len() - rest.len() });
        rest = rest.trim_start();
    }
    tokens.push(Token { kind: TokenKind::End, span: text.len()..text.len() });
    Ok(tokens)
}

fn unexpected_character(character: char, at: usize) -> Diagnostic {
    let span = at..at + character.len_utf8();
    let error = Diagnostic::new(format!("unexpected `{}`", character.escape_debug()), span.clone());
    match character {
        '\'' | '"' => Diagnostic::new("this quote is never closed", span),
        '=' | '&' | '|' => error.hint(format!("did you mean `{character}{character}`?")),
        '‘' | '’' | '“' | '”' => error.hint("use a straight quote: '"),
        '*' => error.hint("a pattern goes in quotes, as in `gpu.name ~ 'Orin*'`"),
        _ => error,
    }
}
