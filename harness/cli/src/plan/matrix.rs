//! The plans of tests on machines.

use gpugate_capabilities::Names;
use gpugate_rules::{Guards, Manifest, Plan, Planned, Planner, Reason, Rule, Test};

use super::machines::Target;
use crate::parallel;

/// A test, with all that is said of it.
pub struct Subject<'a> {
    pub manifest: &'a Manifest,
    /// The index of its binary.
    pub index: usize,
    pub test: &'a Test,
    pub rules: Vec<&'a Rule>,
}

impl Subject<'_> {
    pub fn name(&self) -> String {
        format!("{} {}", self.manifest.binary, self.test.name)
    }
}

pub struct Matrix<'a> {
    pub subjects: Vec<Subject<'a>>,
    pub targets: Vec<Target>,
    /// For each target, the plan of each subject.
    pub plans: Vec<Vec<Planned>>,
    names: &'a Names,
}

impl<'a> Matrix<'a> {
    pub fn new(subjects: Vec<Subject<'a>>, targets: Vec<Target>, names: &'a Names) -> Self {
        let matrix = Self { subjects, targets, plans: Vec::new(), names };
        let plans = parallel::map("Planning for machines", &matrix.targets, |target| {
            matrix.subjects.iter().map(|subject| matrix.plan(subject, target)).collect()
        });
        Self { plans, ..matrix }
    }

    pub fn planner<'t>(&'t self, subject: &Subject<'_>, target: &'t Target) -> Planner<'t> {
        let (machine, harness) = (target.machine(subject.index), subject.manifest.harness);
        Planner { machine, names: self.names, harness }
    }

    fn plan(&self, subject: &Subject<'_>, target: &Target) -> Planned {
        let (planner, rules) = (self.planner(subject, target), &subject.rules);
        let (binary, name) = (&subject.manifest.binary, subject.test.name.as_str());
        let plan = match target {
            Target::Here(here) => {
                let plan = if here.recheck { planner.recheck(rules) } else { planner.plan(rules) };
                let guards = Guards { expect: here.expect.as_ref(), lane: here.lane.as_ref() };
                guards.apply(plan, &planner, (binary, name), rules)
            }
            Target::Saved(lane) => match planner.plan(rules) {
                Plan::Run(_) if lane.allows_body_skip(binary, name) => {
                    Plan::Skip(Reason::new("its body called `skip!` when the lane was saved"))
                }
                plan => plan,
            },
        };
        Planned::of(&plan, subject.test.ignored_under(rules))
    }

    /// One subject's plan on each target.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (&Target, &Planned)> {
        self.targets.iter().zip(self.plans.iter().map(move |plans| &plans[row]))
    }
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
