//! Lanes: saved machines that a run is held to.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Device, Facts, FormatVersion, Machine, Origin, Size, Stack};
use serde::{Deserialize, Serialize};

use crate::BinaryId;

/// Test names, by binary.
pub type TestSet = BTreeMap<BinaryId, BTreeSet<String>>;

/// The version of the lane format. Earlier versions are read too, and so is a bare machine.
pub type LaneFormat = FormatVersion<2>;

/// A machine file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lane {
    /// The file's name, without `.json`.
    #[serde(skip)]
    pub name: String,
    /// The version of the format.
    pub format: LaneFormat,
    /// The machine.
    #[serde(flatten, with = "UnversionedMachine")]
    pub machine: Machine,
    /// What `gpugate run --save-lane` saw of the suite there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<LaneSuite>,
    /// The most device memory that each test's process held, by binary, where it was measured.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub peaks: BTreeMap<BinaryId, BTreeMap<String, Size>>,
}

/// A machine's fields as they stand in a lane, whose own version covers them.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Machine")]
struct UnversionedMachine {
    #[serde(skip)]
    format: FormatVersion,
    origin: Origin,
    stack: Stack,
    facts: Facts,
    devices: Vec<Device>,
}

/// A suite as it was when its lane was saved. Version 1 has `tests`, `ignored` and `body_skips`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneSuite {
    /// Whether the workspace had any skiplist.
    #[serde(default)]
    pub has_skiplists: bool,
    /// For each package, the options that chose its features, doctests and examples. An archive does not tell.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, BTreeSet<String>>,
    /// Every test.
    pub tests: TestSet,
    /// The paths of the tests' functions, for those that were written out in their package's source.
    #[serde(default, skip_serializing_if = "TestSet::is_empty")]
    pub functions: TestSet,
    /// The tests that an `#[ignore]` held back.
    #[serde(default, skip_serializing_if = "TestSet::is_empty")]
    pub ignored: TestSet,
    /// Those that nextest's default filter held back.
    #[serde(default, skip_serializing_if = "TestSet::is_empty")]
    pub filtered_out: TestSet,
    /// Those that called `skip!`.
    pub body_skips: TestSet,
    /// Those that gave a device work to do, if the lane was saved with `--activity`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worked: Option<TestSet>,
}

impl Lane {
    /// A machine on which no suite has been saved.
    pub fn of(name: &str, machine: Machine) -> Self {
        let (name, peaks) = (name.to_owned(), BTreeMap::new());
        Self { name, format: FormatVersion, machine, suite: None, peaks }
    }

    /// Whether the test is in the set that `pick` takes from the lane's suite.
    pub fn lists(
        &self,
        pick: impl FnOnce(&LaneSuite) -> Option<&TestSet>,
        binary: &BinaryId,
        test: &str,
    ) -> bool {
        let names = self.suite.as_ref().and_then(pick).and_then(|set| set.get(binary));
        names.is_some_and(|names| names.contains(test))
    }

    /// Whether the test is known to call `skip!` in this lane.
    pub fn allows_body_skip(&self, binary: &BinaryId, test: &str) -> bool {
        self.lists(|suite| Some(&suite.body_skips), binary, test)
    }

    /// Whether it knows which tests work on the device, so that its runs must watch them too.
    pub fn watches_activity(&self) -> bool {
        self.suite.as_ref().is_some_and(|suite| suite.worked.is_some())
    }

    /// The sentence that ends every complaint about this lane.
    pub fn how_to_save(name: &str) -> String {
        format!("If that is intended, save the lane again: `gpugate run --save-lane {name}`")
    }
}
