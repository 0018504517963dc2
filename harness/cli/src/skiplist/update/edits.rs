//! Turns proposals into edits. An entry that says the same already is extended, and gets no twin.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use gpugate_capabilities::Wildcard;
use gpugate_engine::{TextFile, lists};
use gpugate_rules::{BinaryId, Entry, Failure, Marker, Rule, Skiplist, Table};

use super::options::UpdateOptions;
use super::patterns;
use super::proposal::EntryKey;
use crate::skiplist::edit::{Draft, Edit};
use crate::skiplist::known::KnownBinary;
use crate::skiplist::rules::CanonicalEntry;

pub struct EditMaker<'a> {
    options: &'a UpdateOptions,
    skiplist: &'a Skiplist,
    /// The list for new entries.
    file: Arc<str>,
    /// The indices of the entries that may be extended.
    extensible: HashMap<CanonicalEntry, Vec<usize>>,
}

impl<'a> EditMaker<'a> {
    pub fn new(options: &'a UpdateOptions, skiplist: &'a Skiplist, file: Arc<str>) -> Self {
        let is_lax = |rule: &Rule| matches!(rule.marker, Marker::Xfail { strict: false, .. });
        let mut extensible = HashMap::<_, Vec<_>>::new();
        for (index, entry) in skiplist.entries().iter().enumerate() {
            if (options.file.is_none() || entry.place.file == file)
                && !entry.rules.iter().any(is_lax)
            {
                extensible.entry(CanonicalEntry::of(entry)).or_default().push(index);
            }
        }
        Self { options, skiplist, file, extensible }
    }

    /// The edit that gives these `tests` of a binary the entry that `key` describes, unless
    /// they have it already.
    pub fn edit(
        &self,
        id: &BinaryId,
        binary: &KnownBinary,
        key: &EntryKey,
        tests: &BTreeSet<&str>,
    ) -> Option<Edit> {
        let draft = self.draft(id, key, patterns::naming(tests, binary, key.table));
        let Some((index, twin)) = self.twin(&draft) else {
            return Some(Edit::Append { file: self.file.clone(), draft });
        };
        // With the tests that a requirement names already, it may come to name a whole module.
        let is_listed = |test| self.skiplist.matches(id, test).iter().any(|it| it.entry == index);
        let others = binary.starting_with("").take_while(|_| key.table == Table::Require);
        let listed = others.filter(|test| is_listed(test));
        let all = listed.map(|test| &*test.name).chain(tests.iter().copied()).collect();
        let mut new = patterns::naming(&all, binary, key.table);
        let wanted = BTreeSet::from_iter(&draft.tests);
        new.retain(|it| wanted.contains(it) || is_wide(it) && tests.iter().any(|n| it.matches(n)));
        let present = BTreeSet::from_iter(twin.tests.iter().map(|pattern| &pattern.wildcard));
        new.retain(|pattern| !present.contains(pattern));
        let wide = Vec::from_iter(new.iter().filter(|it| is_wide(it)));
        let is_needless =
            |&at: &usize| wide.iter().any(|it| it.matches(&twin.tests[at].wildcard.to_string()));
        let old = (0..twin.tests.len()).filter(is_needless).collect();
        (!new.is_empty()).then_some(Edit::Extend { entry: index, new, old })
    }

    /// An entry that differs from `draft` only in its tests, and its index.
    fn twin(&self, draft: &Draft) -> Option<(usize, &'a Entry)> {
        let source = TextFile { name: self.file.clone(), text: draft.to_string() };
        let ours = lists::parse_sound(&source).ok()?.pop()?;
        let alike = self.extensible.get(&CanonicalEntry::of(&ours))?.iter();
        let mut alike = alike.map(|&index| (index, &self.skiplist.entries()[index]));
        alike.find(|(_, entry)| ours.reason.is_none() || ours.reason == entry.reason)
    }

    fn draft(&self, binary: &BinaryId, key: &EntryKey, tests: Vec<Wildcard>) -> Draft {
        let draft = Draft::new(key.table, tests).text("binary", Some(Wildcard::exactly(&binary.0)));
        // An xfail that gives no outcome expects `fail`, and a flaky that gives none takes any.
        let outcome = key.outcome.filter(|o| *o != Failure::Fail || key.table == Table::Flaky);
        match key.table {
            Table::Require => draft.text("requires", key.condition.as_ref()),
            Table::Mark => draft.typed("isolated", Some("true")),
            _ => draft
                .text("when", key.condition.as_ref())
                .text("bug", self.options.bug.as_ref())
                .text("matches", key.matches.as_ref())
                .text("outcome", outcome.map(Failure::word)),
        }
        .text("reason", self.options.reason.as_deref().or(key.reason))
    }
}

fn is_wide(pattern: &Wildcard) -> bool {
    pattern.parts().len() > 1
}
