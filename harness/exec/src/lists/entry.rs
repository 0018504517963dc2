//! Reads one entry of a skiplist.

use std::ops::Range;

use gpugate_capabilities::{Diagnostic, Wildcard};
use gpugate_rules::notation::{Datum, Field, Mistake};
use gpugate_rules::{Entry, Marker, Pattern, Place, Rule, Table, Tier};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

type Span = Range<usize>;
type Read<T> = Result<T, Mistake<Span>>;

/// `span` is the entry's header in the list's `text`.
pub(super) fn read(
    table: Table,
    keys: &DeTable<'_>,
    place: Place,
    span: Span,
    text: &str,
) -> Result<Entry, Diagnostic> {
    let (tests, rules) = Default::default();
    let mut entry =
        Entry { table, place, span, tests, binary: None, rules, reason: None, review_by: None };
    fill(&mut entry, keys).map(|()| entry).map_err(|mistake| locate(mistake, text))
}

fn fill(entry: &mut Entry, keys: &DeTable<'_>) -> Read<()> {
    let known = entry.table.keys();
    let mut fields = Vec::new();
    for (key, value) in keys {
        let field = field(key, value);
        match field.key.as_str() {
            key if !known.contains(&key) => return Err(field.unknown("key", &known)),
            "tests" => entry.tests = patterns(key, value)?,
            "binary" => entry.binary = Some(pattern(field)?),
            "review_by" => entry.review_by = Some((date(&field, value.get_ref())?, value.span())),
            "reason" => {
                entry.reason = Some(field.text()?);
                fields.push(field);
            }
            _ => fields.push(field),
        }
    }
    if entry.tests.is_empty() {
        let hint = "add `tests = [\"name\"]`; `\"*\"` names every test".to_owned();
        return Err(Mistake::new(&entry.span, "this entry names no test", hint));
    }

    let mut when = None;
    let markers = if let Table::Require | Table::Mark = entry.table {
        for field in fields.extract_if(.., |field| matches!(&*field.key, "when" | "reason")) {
            if field.key == "when" {
                when = Some(field.condition()?);
            }
        }
        fields
    } else {
        let (key, at) = (entry.table.name().to_owned(), &entry.span);
        vec![Field { key, key_at: at.clone(), value: Datum::Fields(fields), value_at: at.clone() }]
    };
    for field in markers {
        let Some(mut stated) = field.marker()? else { continue };
        if when.is_some() && stated.when.is_some() {
            return Err(Mistake::new(&field.key_at, "`when` is given twice", None));
        }
        if let Marker::ThreadUnsafe { reason: reason @ None } = &mut stated.marker {
            reason.clone_from(&entry.reason);
        }
        let (when, place) = (stated.when.or_else(|| when.clone()), entry.place.clone());
        entry.rules.push(Rule { marker: stated.marker, when, place, tier: Tier::Entry });
    }
    if entry.rules.is_empty() {
        let hint = format!("it takes: {}", known.join(", "));
        return Err(Mistake::new(&entry.span, "this entry says nothing of its tests", hint));
    }
    Ok(())
}

fn field(key: &Spanned<DeString<'_>>, value: &Spanned<DeValue<'_>>) -> Field<Span> {
    let datum = match value.get_ref() {
        DeValue::String(text) => Datum::Text(text.to_string()),
        DeValue::Boolean(flag) => Datum::Bool(*flag),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).map_or(Datum::Other, Datum::Int)
        }
        DeValue::Table(keys) => Datum::Fields(keys.iter().map(|(k, v)| field(k, v)).collect()),
        _ => Datum::Other,
    };
    let name: &str = key.get_ref();
    Field { key: name.to_owned(), key_at: key.span(), value: datum, value_at: value.span() }
}

fn patterns(key: &Spanned<DeString<'_>>, value: &Spanned<DeValue<'_>>) -> Read<Vec<Pattern>> {
    let items = match value.get_ref() {
        DeValue::Array(items) => &items[..],
        _ => std::slice::from_ref(value),
    };
    items.iter().map(|item| pattern(field(key, item))).collect()
}

fn pattern(field: Field<Span>) -> Read<Pattern> {
    let text = field.text()?;
    // A name copied from nextest's output may carry the tag that marks it for scheduling.
    let name = text.trim().trim_start_matches("[exclusive] ");
    Ok(Pattern { wildcard: Wildcard::new(name), span: field.value_at })
}

fn date(field: &Field<Span>, value: &DeValue<'_>) -> Read<(u16, u8, u8)> {
    let datetime = match value {
        DeValue::Datetime(datetime) => Some(*datetime),
        DeValue::String(text) => text.trim().parse().ok(),
        _ => None,
    };
    let date = datetime.and_then(|datetime| datetime.date);
    date.map(|date| (date.year, date.month, date.day))
        .ok_or_else(|| field.expected("a date as year-month-day, as in 2027-07-01"))
}

/// Points inside a condition where the list spells it without escapes, and else at all of it.
fn locate(mistake: Mistake<Span>, list: &str) -> Diagnostic {
    let Mistake { at, diagnostic, text } = mistake;
    let inside = text.and_then(|text| Some(at.start + list[at.clone()].find(&text)?));
    let span =
        inside.map_or(at, |start| start + diagnostic.span.start..start + diagnostic.span.end);
    Diagnostic { span, ..diagnostic }
}
