//! Splits a TOML document into entries, without looking at what their keys mean.

use std::ops::Range;

use gpugate_capabilities::{Diagnostic, did_you_mean};
use gpugate_rules::Table;
use gpugate_rules::notation::{Field, FieldValue};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::project::text_file::toml_diagnostic;

pub(super) type Span = Range<usize>;

/// An entry whose keys have not been checked.
pub(super) struct RawEntry {
    pub table: Table,
    pub header: Span,
    pub fields: Vec<Field<Span>>,
}

/// The entries in the order of `text`, and an error for each part of it that is not an entry.
pub(super) fn parse(text: &str) -> (Vec<RawEntry>, Vec<Diagnostic>) {
    let document = match DeTable::parse(text) {
        Ok(document) => document.into_inner(),
        Err(error) => return (Vec::new(), vec![toml_diagnostic(&error, text)]),
    };
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    for (key, value) in &document {
        let name: &str = key.get_ref();
        let Some(table) = Table::named(name) else {
            errors.push(unknown_table(key));
            continue;
        };
        let not_entries = |span| {
            Diagnostic::new(format!("`{name}` is a list of entries"), span)
                .hint(format!("start each with `[[{name}]]`"))
        };
        let DeValue::Array(items) = value.get_ref() else {
            errors.push(not_entries(key.span()));
            continue;
        };
        for item in items {
            match item.get_ref() {
                DeValue::Table(keys) => {
                    entries.push(RawEntry {
                        table,
                        header: item.span(),
                        fields: fields(keys, text),
                    });
                }
                _ => errors.push(not_entries(item.span())),
            }
        }
    }
    entries.sort_by_key(|entry| entry.header.start);
    (entries, errors)
}

fn unknown_table(key: &Spanned<DeString<'_>>) -> Diagnostic {
    let name: &str = key.get_ref();
    match Table::ALL.into_iter().find(|table| table.keys().contains(&name)) {
        Some(table) => Diagnostic::new(format!("`{name}` is outside any entry"), key.span())
            .hint(format!("put a header above it, such as `[[{}]]`", table.name())),
        None => Diagnostic::new(format!("unknown table `{}`", name.escape_debug()), key.span())
            .hint(did_you_mean(name, &Table::ALL.map(Table::name))),
    }
}

fn fields(keys: &DeTable<'_>, text: &str) -> Vec<Field<Span>> {
    let mut fields = Vec::from_iter(keys.iter().map(|(key, value)| field(key, value, text)));
    fields.sort_by_key(|field| field.key_at.start);
    fields
}

fn field(key: &Spanned<DeString<'_>>, value: &Spanned<DeValue<'_>>, text: &str) -> Field<Span> {
    let converted = match value.get_ref() {
        DeValue::String(decoded) => FieldValue::Text(text_of(decoded, &text[value.span()])),
        DeValue::Datetime(datetime) => FieldValue::Text(datetime.to_string()),
        DeValue::Boolean(flag) => FieldValue::Bool(*flag),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or(FieldValue::Other, FieldValue::Int),
        DeValue::Table(keys) => FieldValue::Fields(fields(keys, text)),
        DeValue::Array(items) => {
            FieldValue::List(items.iter().map(|v| field(key, v, text)).collect())
        }
        DeValue::Float(_) => FieldValue::Other,
    };
    let name: &str = key.get_ref();
    Field { key: name.to_owned(), key_at: key.span(), value: converted, value_at: value.span() }
}

/// A multi-line string means the same whether git checked the list out with LF or with CRLF.
fn text_of(decoded: &str, spelling: &str) -> String {
    if spelling.contains('\r') { decoded.replace("\r\n", "\n") } else { decoded.to_owned() }
}
