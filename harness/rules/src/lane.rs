//! Lanes: saved machines that a run is held to.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Machine, Size};
use serde::{Deserialize, Serialize};

use crate::BinaryId;

/// Test names, by binary.
pub type TestSet = BTreeMap<BinaryId, BTreeSet<String>>;

/// A machine file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lane {
    /// The file's name, without `.json`.
    #[serde(skip)]
    pub name: String,
    /// The machine.
    #[serde(flatten)]
    pub machine: Machine,
    /// What `gpugate run --save-lane` saw of the suite there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<LaneSuite>,
    /// The most device memory that each test's process held, by binary, where it was measured.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub peaks: BTreeMap<BinaryId, BTreeMap<String, Size>>,
}

/// A suite as it was when its lane was saved.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneSuite {
    /// Every test.
    pub tests: TestSet,
    /// Those that an `#[ignore]` held back.
    #[serde(default, skip_serializing_if = "TestSet::is_empty")]
    pub ignored: TestSet,
    /// Those that called `skip!`.
    pub body_skips: TestSet,
}

impl Lane {
    /// A machine on which no suite has been saved.
    pub fn of(name: &str, machine: Machine) -> Self {
        Self { name: name.to_owned(), machine, suite: None, peaks: BTreeMap::new() }
    }

    /// Whether the test is known to call `skip!` in this lane.
    pub fn allows_body_skip(&self, binary: &BinaryId, test: &str) -> bool {
        let skips = self.suite.as_ref().and_then(|suite| suite.body_skips.get(binary));
        skips.is_some_and(|skips| skips.contains(test))
    }

    /// The sentence that ends every complaint about this lane.
    pub fn how_to_save(name: &str) -> String {
        format!("If that is intended, save the lane again: `gpugate run --save-lane {name}`")
    }
}
