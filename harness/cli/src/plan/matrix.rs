//! The plans of tests on machines.

use gpugate_capabilities::Names;
use gpugate_rules::{BinaryId, Guards, Lane, Manifest, Plan, Planned, Planner, Reason, Rule, Test};

use super::machines::PlanMachine;
use crate::lane::BuiltSuite;
use crate::parallel;

/// A test, and its rules from source and from skiplists.
pub struct TestWithRules<'a> {
    pub manifest: &'a Manifest,
    pub binary_index: usize,
    pub definition: &'a Test,
    pub rules: Vec<&'a Rule>,
}

impl TestWithRules<'_> {
    pub fn name(&self) -> String {
        format!("{} {}", self.manifest.binary, self.definition.name)
    }
}

pub struct Matrix<'a> {
    pub tests: Vec<TestWithRules<'a>>,
    pub machines: Vec<PlanMachine>,
    /// For each machine, the plan of each test.
    pub plans: Vec<Vec<Planned>>,
    names: &'a Names,
}

impl<'a> Matrix<'a> {
    pub fn new(
        tests: Vec<TestWithRules<'a>>,
        machines: Vec<PlanMachine>,
        names: &'a Names,
        built: &BuiltSuite,
    ) -> Self {
        let matrix = Self { tests, machines, plans: Vec::new(), names };
        let plans = parallel::map("Planning for machines", &matrix.machines, |machine| {
            matrix.tests.iter().map(|test| matrix.plan(test, machine, built)).collect()
        });
        Self { plans, ..matrix }
    }

    pub fn planner<'t>(
        &'t self,
        test: &TestWithRules<'_>,
        machine: &'t PlanMachine,
    ) -> Planner<'t> {
        let (machine, harness) = (machine.seen_by(test.binary_index), test.manifest.harness);
        Planner { machine, names: self.names, harness }
    }

    fn plan(&self, test: &TestWithRules<'_>, machine: &PlanMachine, built: &BuiltSuite) -> Planned {
        let (planner, rules) = (self.planner(test, machine), &test.rules);
        let (binary, name) = (&test.manifest.binary, test.definition.name.as_str());
        let plan = match machine {
            PlanMachine::Here(here) => {
                let plan = if here.recheck { planner.recheck(rules) } else { planner.plan(rules) };
                let guards = Guards { expect: here.expect.as_ref(), lane: here.lane.as_ref() };
                guards.apply(plan, &planner, (binary, name), rules)
            }
            PlanMachine::Saved(lane) => match planner.plan(rules) {
                run @ Plan::Run(_) => held_back_in(lane, (binary, name), built).unwrap_or(run),
                plan => plan,
            },
            PlanMachine::BuiltIn(..) => planner.plan(rules),
        };
        Planned::of(&plan, test.definition.ignored_under(rules))
    }

    /// One test's plan on each machine.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (&PlanMachine, &Planned)> {
        self.machines.iter().zip(self.plans.iter().map(move |plans| &plans[row]))
    }
}

/// The plan of a test that the lane's machine could run, if its job does not or may not.
fn held_back_in(
    lane: &Lane,
    (binary, name): (&BinaryId, &str),
    built: &BuiltSuite,
) -> Option<Plan> {
    lane.suite.as_ref()?;
    let skip = |why: &str| Some(Plan::Skip(Reason::new(format!("{why} when the lane was saved"))));
    if lane.allows_body_skip(binary, name) {
        return skip("its body called `skip!`");
    }
    if lane.lists(|suite| Some(&suite.filtered_out), binary, name) {
        return skip("nextest's default filter left it out");
    }
    let has_it = lane.lists(|suite| Some(&suite.tests), binary, name)
        && !lane.lists(|suite| Some(&suite.ignored), binary, name);
    (!has_it && !built.is_built_alike(lane, binary)).then(|| {
        Plan::Undecided(Reason::new(
            "the lane lacks or ignores it, and is not known to have this build's packages and \
             features",
        ))
    })
}

/// Every word that [`word`] gives.
pub const WORDS: [&str; 6] = ["run", "xfail", "skip", "ignored", "undecided", "fail"];

pub fn word(plan: &Planned) -> &'static str {
    match plan {
        Planned::Run => "run",
        Planned::Xfail(_) => "xfail",
        Planned::Skip(_) => "skip",
        Planned::Ignored(_) => "ignored",
        Planned::Undecided(_) => "undecided",
        Planned::Refuse(_) => "fail",
    }
}

/// The plan's reason, with its bugs and the place of its rule.
pub fn why(plan: &Planned) -> String {
    match plan {
        Planned::Run => String::new(),
        Planned::Xfail(bugs) => Vec::from_iter(bugs.iter().map(|bug| format!("[{bug}]"))).join(" "),
        Planned::Ignored(reason) => reason.clone(),
        Planned::Skip(reason) | Planned::Undecided(reason) | Planned::Refuse(reason) => {
            reason.to_string()
        }
    }
}
