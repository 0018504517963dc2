//! Every fact, declared once: its name, type, meaning and source.

mod attributes;
pub(crate) mod declared;
mod spec;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use spec::{Group, Source, Spec, ToolkitLibrary, Type, VersionCall};

/// Every declaration.
pub fn all() -> impl Iterator<Item = &'static Spec> {
    declared::DECLARED.iter().chain(attributes::ATTRIBUTES)
}

/// The declaration of this name.
pub fn find(name: &str) -> Option<&'static Spec> {
    static INDEX: LazyLock<HashMap<&str, &Spec>> =
        LazyLock::new(|| all().map(|spec| (spec.name, spec)).collect());
    INDEX.get(name).copied()
}
