//! Finds lanes that have tests which this build lacks. A check of coverage says nothing of those.

use gpugate_rules::Lane;
use serde::Serialize;

use crate::lane::{self, BuiltSuite};

#[derive(Default, Serialize)]
pub struct UnplannedTests {
    /// What fails the check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// What no build of ours could have checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

impl UnplannedTests {
    pub fn find<'a>(lanes: impl Iterator<Item = &'a Lane>, built: &BuiltSuite) -> Self {
        let mut found = Self::default();
        for lane in lanes {
            let Some(losses) = lane::losses(lane, built) else { continue };
            let difference = if !BuiltSuite::is_for_platform_of(lane) {
                "is for another platform"
            } else if built.has_more_features_than(lane) {
                "has fewer features"
            } else {
                found.problems.push(losses);
                continue;
            };
            found.caveats.push(format!(
                "lane `{}` {difference}, and has tests that this build lacks. Those were not checked",
                lane.name
            ));
        }
        found
    }
}
