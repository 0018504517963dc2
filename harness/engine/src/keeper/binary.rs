//! One test binary, as the keeper serves it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use gpugate_rules::{Judgement, ProblemRecord};

use crate::console::Console;
use crate::error::Result;
use crate::execution::{Executor, TestCall, TestDriver};
use crate::planning::PlanStore;
use crate::pool::{BinaryPool, Dispatcher, Launch, Surroundings};
use crate::protocol::{Reuse, TestRequest, Variables};
use crate::sys::Outputs;
use crate::variable;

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
        let mut judgement = self.driver.run(call, pool, console);
        let counts =
            !(request.invocation.is_retry || test.is_listed_as_ignored() || test.is_unmarked);
        if counts && self.ended.fetch_add(1, SeqCst) + 1 == self.driver.suite.counts.marked {
            // `gpugate run` reads problems from the records. Plain nextest knows only tests.
            for problem in
                self.finish().iter().filter(|_| std::env::var_os(variable::RUN).is_none())
            {
                let (verdict, before) = (judgement.verdict.label(), judgement.message());
                judgement = Judgement::refusal(format!(
                    "{before}\nThis test's own verdict is {verdict}. As its binary's last, it \
                     stands in for another failure:\n{problem}"
                ));
            }
        }
        Ok(judgement)
    }

    /// Lets its workers exit, and returns what went wrong with any of them.
    pub fn finish(&self) -> Vec<ProblemRecord> {
        let pools = self.pools.lock().expect("no holder panics").clone();
        pools.iter().flat_map(|pool| pool.finish()).collect()
    }

    pub fn has_ended(&self) -> bool {
        let marked = self.driver.suite.counts.marked;
        marked > 0 && self.ended.load(SeqCst) >= marked
    }
}
