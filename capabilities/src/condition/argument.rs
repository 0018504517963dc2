//! Refuses arguments that name nothing on any machine. A test that required one would always skip.

use std::ops::Range;

use crate::catalogue::{self, Source};
use crate::fact::quoted;
use crate::{Diagnostic, Fact};

/// Checks the argument of `fact`, which is written at `span`.
pub(super) fn check(fact: &Fact, span: Range<usize>) -> Result<(), Diagnostic> {
    let Some(hint) = fact.argument().and_then(|text| advice(fact, text)) else { return Ok(()) };
    let shown = fact.to_string().replace('\0', "\\0");
    Err(Diagnostic::new(format!("`{shown}` names nothing on any machine"), span).hint(hint))
}

/// What to write instead, if `text` is at fault.
fn advice(fact: &Fact, text: &str) -> Option<String> {
    let spec = fact.spec();
    if text.trim().is_empty() {
        return Some(format!("fill in the argument of `{}`", spec.usage()));
    }
    if text.contains(char::is_control) {
        return Some("remove the control character; in TOML and Rust, `\\` starts one".to_owned());
    }
    if text.trim() != text {
        return Some(format!("remove the spaces around it: {}", quoted(text.trim())));
    }
    match spec.source {
        Source::Env => variable(text),
        Source::Symbol => symbol(text),
        Source::Tool => tool(text),
        Source::Header => header(text),
        Source::Filesystem => unexpanded_path(text),
        _ => None,
    }
}

fn variable(text: &str) -> Option<String> {
    if let Some((name, value)) = text.split_once('=') {
        let name = Some(name.trim_end_matches('!').trim()).filter(|name| !name.is_empty());
        let operator = if text.contains("!=") { "!=" } else { "==" };
        let value = quoted(value.trim_start_matches('=').trim());
        let name = quoted(name.unwrap_or("NAME"));
        return Some(format!("to compare the value, write `env({name}) {operator} {value}`"));
    }
    if starts_with_variable(text) {
        let name = text.trim_matches(['$', '{', '}', '%']);
        return Some(format!("give the name alone: `env({})`", quoted(name)));
    }
    wildcard(text)
}

fn symbol(text: &str) -> Option<String> {
    let is_c_name = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !text.starts_with(|c: char| c.is_ascii_digit());
    if !is_c_name {
        return Some("give one function's name alone, as in `symbol('cuInit')`".to_owned());
    }
    let library = toolkit_library_of(text)?;
    Some(format!("only libcuda and NVML are searched; compare the version of `{library}`"))
}

/// The fact of the toolkit's library that an entry point belongs to, going by its prefix.
fn toolkit_library_of(symbol: &str) -> Option<&'static str> {
    let symbol = symbol.trim_start_matches('_').to_lowercase();
    let owners = catalogue::all().filter_map(|spec| {
        let Source::Library(library) = spec.source else { return None };
        let prefix = if library.base_name == "cudart" { "cuda" } else { library.base_name };
        symbol.starts_with(&prefix.to_lowercase()).then_some(spec.name)
    });
    // cuBLASLt's prefix starts with that of cuBLAS.
    owners.max_by_key(|name| name.len())
}

fn tool(text: &str) -> Option<String> {
    // A Windows path may hold ` - `, which is no option.
    let has_option = text.split(' ').skip(1).any(|word| word.starts_with('-') && word != "-");
    if has_option {
        return Some("give the program alone: it is looked for, and never run".to_owned());
    }
    file(text)
}

fn header(text: &str) -> Option<String> {
    let name = text.trim_start_matches("#include").trim().trim_matches(['<', '>', '"']);
    if name != text {
        return Some(format!("give the name alone: `header({})`", quoted(name)));
    }
    file(text)
}

fn file(text: &str) -> Option<String> {
    if matches!(text.rsplit(['/', '\\']).next(), Some("" | "." | "..")) {
        return Some("name a file, not a folder".to_owned());
    }
    unexpanded_path(text)
}

fn unexpanded_path(text: &str) -> Option<String> {
    if starts_with_variable(text) || text == "~" || text.starts_with("~/") {
        return Some("variables and `~` are not expanded: write the path out".to_owned());
    }
    wildcard(text)
}

/// Whether it starts as a shell's `$NAME` or `%NAME%` does.
fn starts_with_variable(text: &str) -> bool {
    text.starts_with('$') || text.strip_prefix('%').is_some_and(|rest| rest.contains('%'))
}

fn wildcard(text: &str) -> Option<String> {
    text.contains('*').then(|| "`*` is no wildcard here: join whole names with `||`".to_owned())
}
