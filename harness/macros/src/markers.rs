//! Reads markers from an attribute's tokens.

use gpugate_capabilities::Severity;
use gpugate_rules::notation::{Field, FieldError, FieldValue};
use gpugate_rules::{Place, Rule, Tier};
use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, Lit, Token, parenthesized, token};

/// The rules that `tokens` state.
pub fn rules(tokens: TokenStream, tier: Tier) -> syn::Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for field in fields.parse2(tokens)? {
        if let Some(stated) = field.marker().map_err(error)? {
            let place = place(field.key_at);
            rules.push(Rule { marker: stated.marker, when: stated.when, place, tier });
        }
    }
    Ok(rules)
}

fn fields(input: ParseStream<'_>) -> syn::Result<Vec<Field<Span>>> {
    Ok(input.parse_terminated(field, Token![,])?.into_iter().collect())
}

fn field(input: ParseStream<'_>) -> syn::Result<Field<Span>> {
    let key = Ident::parse_any(input)?;
    let (value, value_at) = if input.peek(token::Paren) {
        let inside;
        parenthesized!(inside in input);
        let at = inside.span();
        match inside.peek(Lit) {
            true => (datum(&inside.parse()?), at),
            false => (FieldValue::Fields(fields(&inside)?), at),
        }
    } else if input.parse::<Option<Token![=]>>()?.is_some() {
        let literal: Lit = input.parse()?;
        (datum(&literal), literal.span())
    } else {
        (FieldValue::Bool(true), key.span())
    };
    Ok(Field { key: key.to_string(), key_at: key.span(), value, value_at })
}

fn datum(literal: &Lit) -> FieldValue<Span> {
    match literal {
        Lit::Str(text) => FieldValue::Text(text.value()),
        Lit::Bool(flag) => FieldValue::Bool(flag.value),
        Lit::Int(number) => number.base10_parse().map_or(FieldValue::Other, FieldValue::Int),
        _ => FieldValue::Other,
    }
}

/// Stable Rust cannot point inside a string literal, so the message draws its own carets.
pub fn error(mistake: FieldError<Span>) -> syn::Error {
    let message = match &mistake.text {
        Some(text) => mistake.diagnostic.render(Severity::Error, "condition", text),
        None => mistake.diagnostic.to_string(),
    };
    syn::Error::new(mistake.at, message.trim_start_matches("error: "))
}

/// Where `span` starts.
pub fn place(span: Span) -> Place {
    let span = span.unwrap();
    Place { file: span.file().replace('\\', "/").into(), line: span.line() as u32 }
}
