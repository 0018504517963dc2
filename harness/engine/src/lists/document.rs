//! Finds the entries in any TOML document.

use gpugate_capabilities::{Diagnostic, did_you_mean};
use gpugate_rules::Table;
use gpugate_rules::notation::Datum;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{Field, Written};
use crate::project::text_file::toml_diagnostic;

/// The entries in the order of `text`, and what in it is no entry.
pub(super) fn parse(text: &str) -> (Vec<Written>, Vec<Diagnostic>) {
    let document = match DeTable::parse(text) {
        Ok(document) => document.into_inner(),
        Err(error) => return (Vec::new(), vec![toml_diagnostic(&error, text)]),
    };
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    for (key, value) in &document {
        let name: &str = key.get_ref();
        let Some(table) = Table::named(name) else {
            problems.push(stray(key));
            continue;
        };
        let not_entries = |span| {
            Diagnostic::new(format!("`{name}` is a list of entries"), span)
                .hint(format!("start each with `[[{name}]]`"))
        };
        let DeValue::Array(items) = value.get_ref() else {
            problems.push(not_entries(key.span()));
            continue;
        };
        for item in items {
            match item.get_ref() {
                DeValue::Table(keys) => {
                    entries.push(Written {
                        table,
                        header: item.span(),
                        fields: fields(keys, text),
                    });
                }
                _ => problems.push(not_entries(item.span())),
            }
        }
    }
    entries.sort_by_key(|entry| entry.header.start);
    (entries, problems)
}

fn stray(key: &Spanned<DeString<'_>>) -> Diagnostic {
    let name: &str = key.get_ref();
    match Table::ALL.into_iter().find(|table| table.keys().contains(&name)) {
        Some(table) => Diagnostic::new(format!("`{name}` is outside any entry"), key.span())
            .hint(format!("put a header above it, such as `[[{}]]`", table.name())),
        None => Diagnostic::new(format!("unknown table `{}`", name.escape_debug()), key.span())
            .hint(did_you_mean(name, &Table::ALL.map(Table::name))),
    }
}

fn fields(keys: &DeTable<'_>, text: &str) -> Vec<Field> {
    let mut fields = Vec::from_iter(keys.iter().map(|(key, value)| field(key, value, text)));
    fields.sort_by_key(|field| field.key_at.start);
    fields
}

fn field(key: &Spanned<DeString<'_>>, value: &Spanned<DeValue<'_>>, text: &str) -> Field {
    let datum = match value.get_ref() {
        DeValue::String(decoded) => Datum::Text(text_of(decoded, &text[value.span()])),
        DeValue::Datetime(datetime) => Datum::Text(datetime.to_string()),
        DeValue::Boolean(flag) => Datum::Bool(*flag),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).map_or(Datum::Other, Datum::Int)
        }
        DeValue::Table(keys) => Datum::Fields(fields(keys, text)),
        DeValue::Array(items) => Datum::List(items.iter().map(|v| field(key, v, text)).collect()),
        DeValue::Float(_) => Datum::Other,
    };
    let name: &str = key.get_ref();
    Field { key: name.to_owned(), key_at: key.span(), value: datum, value_at: value.span() }
}

/// Text that spans lines must not change with the line ends of a checkout.
pub(super) fn text_of(decoded: &str, spelling: &str) -> String {
    if spelling.contains('\r') { decoded.replace("\r\n", "\n") } else { decoded.to_owned() }
}
