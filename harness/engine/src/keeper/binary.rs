//! One test binary, as the keeper serves it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use gpugate_rules::{Judgement, ProblemRecord};

use super::messages::TestRequest;
use crate::console::Console;
use crate::error::Result;
use crate::execution::{Executor, TestCall, TestDriver};
use crate::planning::PlanStore;
use crate::pool::{BinaryPool, Dispatcher, Launch, Surroundings};
use crate::protocol::{Reuse, Variables};
use crate::sys::Outputs;

pub(super) struct ServedBinary {
    pub plans: PlanStore,
    driver: TestDriver,
    /// One for each environment that its clients have.
    pools: Mutex<Vec<Arc<BinaryPool>>>,
    /// How many of its marked tests have a verdict.
    ended: AtomicU32,
}

impl ServedBinary {
    pub fn new(plans: PlanStore) -> Result<Self> {
        let (pools, ended) = Default::default();
        Ok(Self { driver: TestDriver::new(plans.suite()?)?, plans, pools, ended })
    }

    pub fn add_pool(
        &self,
        dispatcher: Arc<Dispatcher>,
        program: PathBuf,
        surroundings: Surroundings,
    ) -> Arc<BinaryPool> {
        let (suite, surroundings) = (self.driver.suite.clone(), Some(surroundings));
        let launch =
            Launch { suite, program, surroundings, outputs: Outputs::Separate, reuse: Reuse::Warm };
        let pool = Arc::new(BinaryPool::new(dispatcher, launch));
        self.pools.lock().expect("no holder panics").push(pool.clone());
        pool
    }

    /// Runs a test, and gives the verdict that its client should show.
    pub fn run(
        &self,
        request: &TestRequest,
        variables: &Variables,
        pool: &BinaryPool,
        console: &mut dyn Console,
    ) -> Result<Judgement> {
        let Some(test) = self.plans.test(&request.test)? else {
            return Ok(TestDriver::no_such_test(&request.test));
        };
        let call = TestCall { test: &test, invocation: request.invocation, variables };
        let judgement = self.driver.run(call, pool, console);
        let counts =
            !(request.invocation.is_retry || test.is_listed_as_ignored() || test.is_unmarked);
        let is_last =
            counts && self.ended.fetch_add(1, SeqCst) + 1 == self.driver.suite.counts.marked;
        let problems = if is_last { self.finish() } else { self.driver.take_problems() };
        Ok(self.driver.standing_in(call, judgement, &problems))
    }

    /// Lets its workers exit, and returns what went wrong with them or their devices.
    pub fn finish(&self) -> Vec<ProblemRecord> {
        let pools = self.pools.lock().expect("no holder panics").clone();
        let of_workers = Vec::from_iter(pools.iter().flat_map(|pool| pool.finish()));
        [of_workers, self.driver.take_problems()].concat()
    }

    pub fn has_ended(&self) -> bool {
        let marked = self.driver.suite.counts.marked;
        marked > 0 && self.ended.load(SeqCst) >= marked
    }
}
