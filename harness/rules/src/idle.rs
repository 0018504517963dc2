//! The guard against a test that passes because it has stopped using the GPU.

use crate::{Activity, Judgement, Lane, RunPlan, Verdict};

impl Judgement {
    /// Turns a pass into a failure if the test gave a device work in its lane, and its `activity`
    /// here does not show any.
    pub fn require_work(&mut self, run: &RunPlan, activity: Option<&Activity>) {
        let (Some(lane), Verdict::Pass | Verdict::Flaky) = (&run.must_work_in, self.verdict) else {
            return;
        };
        let here = match activity {
            Some(activity) if activity.did_work() == Some(true) => return,
            Some(Activity::Unwatched(why)) => format!("could not be watched: {why}"),
            Some(_) => format!("launched and copied nothing. {}", Lane::how_to_save(lane)),
            None => "was not watched".to_owned(),
        };
        (self.verdict, self.bug, self.rule) = (Verdict::Fail, None, None);
        self.notes
            .push(format!("in lane `{lane}` this test works on the device, but here it {here}"));
    }
}
