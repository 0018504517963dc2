//! Decides, for each failure, which entry would excuse it, or why none should.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Condition, Fact, Names, Stack, Truth};
use gpugate_rules::{
    Attempt, BinaryId, Diagnosis, Failure, Harness, Judgement, Marker, Outcome, Plan, Planner,
    ResultRecord, Rule, Skiplist, Table, Test, Verdict, judge,
};

use super::options::UpdateOptions;
use super::proposal::{EntryKey, Proposal};
use super::remark::Remark;
use crate::failure::{self, Signatures};
use crate::machine_diff::{difference, hardware};
use crate::skiplist::known::KnownBinary;
use crate::skiplist::machine_runs::MachineRuns;
use crate::skiplist::when_finder::{DeviceClass, DeviceClasses, FoundWhen, WhenFinder};
use crate::words::first_few;

pub struct Triage<'a> {
    options: &'a UpdateOptions,
    machines: &'a [MachineRuns],
    skiplist: &'a Skiplist,
    names: &'a Names,
    finder: WhenFinder<'a>,
    signatures: Signatures<'a>,
    pub proposals: BTreeMap<(&'a BinaryId, EntryKey), Proposal<'a>>,
    pub remarks: BTreeMap<Remark, BTreeSet<&'a str>>,
}

/// A test with a red result.
struct RedTest<'a> {
    binary: &'a KnownBinary,
    rules: Vec<&'a Rule>,
    /// The devices on which it passed.
    passed: DeviceClasses,
}

impl<'a> Triage<'a> {
    pub fn new(
        options: &'a UpdateOptions,
        machines: &'a [MachineRuns],
        skiplist: &'a Skiplist,
        names: &'a Names,
    ) -> Self {
        let (proposals, remarks) = Default::default();
        let finder = WhenFinder::new(machines.iter().map(|group| &group.machine).collect(), names);
        let tests = machines.iter().flat_map(|group| &group.runs).flat_map(|run| run.tests());
        let results = tests.flat_map(|(.., test)| &test.results);
        let signatures = Signatures::of(results.filter_map(|it| match &it.judgement.outcome {
            Outcome::Failed(_, message) => Some(message.as_str()),
            _ => None,
        }));
        Self { options, machines, skiplist, names, finder, signatures, proposals, remarks }
    }

    /// Adds a proposal or a remark for each red result of `test`.
    pub fn add_test(&mut self, id: &'a BinaryId, binary: &'a KnownBinary, test: &'a Test) {
        let wanted = &self.options.tests;
        if !wanted.is_empty() && !test.names().any(|n| wanted.iter().any(|w| w.matches(n))) {
            return;
        }
        let mut results = Vec::new();
        for (machine, MachineRuns { runs, .. }) in self.machines.iter().enumerate() {
            let records = runs.iter().filter_map(|run| run.records_of(id, &test.name));
            results.extend(
                records.flat_map(|records| &records.results).map(|result| (machine, result)),
            );
        }
        if !results.iter().any(|(_, result)| result.judgement.verdict.is_red()) {
            return;
        }
        let passes = results.iter().filter(|(_, result)| has_passed(&result.judgement));
        let passed = passes
            .flat_map(|(machine, result)| self.finder.classes_of(*machine, &result.devices))
            .collect();
        let red = RedTest { binary, rules: self.skiplist.rules(id, test), passed };

        let mut failures = BTreeMap::<EntryKey, DeviceClasses>::new();
        for (machine, result) in results.into_iter().filter(|(_, r)| r.judgement.verdict.is_red()) {
            if let Some(Diagnosis::PassesAlone { culprit, .. }) = &result.judgement.diagnosis {
                let culprit = culprit.as_ref().and_then(|name| binary.tests.get(name));
                let message = result.judgement.message();
                if self.options.matching.as_ref().is_none_or(|text| message.contains(text)) {
                    self.isolate(id, test, culprit.map(|known| &known.test), machine);
                }
                continue;
            }
            let class = self.finder.classes_of(machine, &result.devices)[0];
            match self.classify(&red, class, result) {
                Ok(Some(key)) => _ = failures.entry(key).or_default().insert(class),
                Ok(None) => {}
                Err(remark) => self.add_remark(remark, test),
            }
        }
        for (mut key, failed) in failures {
            let excluded = self.finder.to_exclude(&failed, &red.passed);
            if key.table != Table::Require {
                match self.condition(&failed, &excluded, test) {
                    Ok(condition) => key.condition = condition,
                    Err(remark) => {
                        self.add_remark(remark, test);
                        continue;
                    }
                }
            }
            let proposal = self.proposals.entry((id, key)).or_default();
            proposal.tests.insert(&test.name);
            proposal.failed_on.extend(failed.iter().map(|class| class.machine));
            proposal.passed_on.extend(excluded.iter().map(|class| class.machine));
        }
    }

    /// Proposes a process of its own for the `culprit` after which `victim` fails, or else for the
    /// victim. An xfail or a flaky would blame a test that has no bug.
    fn isolate(
        &mut self,
        id: &'a BinaryId,
        victim: &'a Test,
        culprit: Option<&'a Test>,
        machine: usize,
    ) {
        let (test, reason) = match culprit {
            Some(culprit) => (culprit, "a later test fails in a worker that this one has used"),
            None => (victim, "it fails in a worker that other tests have used"),
        };
        let isolates = |rule: &&Rule| rule.marker == Marker::Isolated && rule.when.is_none();
        if self.skiplist.rules(id, test).iter().any(isolates) {
            return self.add_remark(Remark::AlreadyListed, victim);
        }
        let key = EntryKey { reason: Some(reason), ..EntryKey::new(Table::Mark) };
        let proposal = self.proposals.entry((id, key)).or_default();
        proposal.tests.insert(&test.name);
        proposal.victims.extend(culprit.map(|_| victim.name.as_str()));
        proposal.failed_on.insert(machine);
    }

    fn add_remark(&mut self, remark: Remark, test: &'a Test) {
        self.remarks.entry(remark).or_default().insert(&test.name);
    }

    /// The entry for a red result, still without its `when`. `None` for a result that the options
    /// leave out, or that a broken stack explains.
    fn classify(
        &self,
        red: &RedTest<'_>,
        class: DeviceClass,
        result: &'a ResultRecord,
    ) -> Result<Option<EntryKey>, Remark> {
        let (options, stack) = (self.options, &self.machines[class.machine].machine.stack);
        let (outcome, message) = match &result.judgement.outcome {
            _ if stack.is_broken() => return Ok(None),
            Outcome::Failed(outcome, message) => (*outcome, message),
            _ if options.matching.is_some() => return Ok(None),
            Outcome::MachineFailure(_) => return Err(Remark::MachineFailure),
            _ if result.judgement.verdict == Verdict::UnexpectedPass => {
                return Err(Remark::UnexpectedPass);
            }
            Outcome::Interrupted => return Err(Remark::Interrupted),
            _ => return Err(Remark::NotRun(result.judgement.message())),
        };
        if options.matching.as_ref().is_some_and(|text| !message.contains(text)) {
            return Ok(None);
        }
        let is_flaky = red.passed.contains(&class);
        self.refuse_if_excused(red, class, result)?;
        // Only a gpugate test can declare that it needs no GPU. Any other test may have failed
        // because of a broken stack that nobody probed.
        if *stack == Stack::Unprobed && red.binary.harness() != Harness::Gpugate {
            return Err(Remark::Unprobed);
        }
        let may_require = matches!(stack, Stack::Absent { .. }) || options.bug.is_none();
        if let Some(need) =
            requirement(message, &result.output).filter(|_| may_require && !is_flaky)
            && self.finder.decide(&need, class) != Truth::True
            && red.passed.iter().all(|&passed| self.finder.decide(&need, passed) != Truth::False)
        {
            let key = EntryKey::requiring(&need);
            let need = Marker::Requires(need);
            return match red.rules.iter().any(|rule| rule.marker == need) {
                true => Err(Remark::AlreadyListed),
                false => Ok(Some(key)),
            };
        }
        match &options.when {
            _ if options.bug.is_none() => Err(Remark::NoBug),
            Some(when) if self.finder.decide(when, class) == Truth::False => {
                Err(Remark::OutsideWhen)
            }
            _ => Ok(Some(EntryKey {
                matches: Some(self.matches(outcome, message)?.to_owned()),
                outcome: Some(outcome),
                ..EntryKey::new(if is_flaky { Table::Flaky } else { Table::Xfail })
            })),
        }
    }

    fn matches(&self, outcome: Failure, message: &'a str) -> Result<&'a str, Remark> {
        let found = || self.signatures.find(outcome, message);
        self.options.matching.as_deref().or_else(found).ok_or(Remark::NoSignature)
    }

    /// Judges the result again under the current lists, which may have changed since the run.
    fn refuse_if_excused(
        &self,
        red: &RedTest<'_>,
        class: DeviceClass,
        result: &ResultRecord,
    ) -> Result<(), Remark> {
        let had_devices = red.binary.built.is_none() && !result.devices.is_empty();
        let harness = if had_devices { Harness::Gpugate } else { red.binary.harness() };
        let planner =
            Planner { machine: &self.machines[class.machine].machine, names: self.names, harness };
        let run = match planner.plan(&red.rules) {
            Plan::Run(run) => run,
            Plan::Skip(_) => return Err(Remark::AlreadyListed),
            Plan::Undecided(_) | Plan::Refuse(_) => return Ok(()),
        };
        let placement = run.placements.iter().find(|p| p.devices.first() == result.devices.first());
        let placement = placement.unwrap_or(&run.placements[0]);
        let attempt = Attempt::from(result.judgement.outcome.clone());
        // An earlier `update` may have added an xfail whose `when` these records cannot decide.
        let was_added = |rule: &&Rule| match (&rule.marker, &result.judgement.outcome) {
            (Marker::Xfail { expected, .. }, Outcome::Failed(outcome, message)) => {
                rule.when == self.options.when && expected.covers(*outcome, message)
            }
            _ => false,
        };
        match placement.retry(&run, &attempt, 1) {
            Some(_) if red.passed.contains(&class) => Err(Remark::AlreadyListed),
            Some(_) => Err(Remark::AlwaysFails),
            None if !judge(&run, placement, &attempt).verdict.is_red() => {
                Err(Remark::AlreadyListed)
            }
            None if red.rules.iter().any(was_added) => Err(Remark::AlreadyListed),
            None => Ok(()),
        }
    }

    /// The `when` of the new entry, if it needs one. What only a sanitizer finds is expected only
    /// under that sanitizer, or every other run would be an unexpected pass.
    fn condition(
        &mut self,
        failed: &DeviceClasses,
        excluded: &DeviceClasses,
        test: &'a Test,
    ) -> Result<Option<String>, Remark> {
        let names_tool =
            |when: &Condition| when.mentions().contains(&&Fact::known("sanitizer.tool"));
        let is_given = self.options.when.as_ref().is_some_and(names_tool);
        let Some(tools) = self.finder.sanitizers(failed).filter(|_| !is_given) else {
            return Ok(self.machine_condition(failed, excluded, test)?.map(|it| it.to_string()));
        };
        let mut excluded = excluded.clone();
        excluded.retain(|&class| self.finder.decide(&tools, class) != Truth::False);
        Ok(Some(match self.machine_condition(failed, &excluded, test)?.map(|it| it.to_string()) {
            Some(when) if when.contains("||") => format!("{tools} && ({when})"),
            Some(when) => format!("{tools} && {when}"),
            None => tools.to_string(),
        }))
    }

    /// The condition that picks the machines on which the test `failed`.
    fn machine_condition(
        &mut self,
        failed: &DeviceClasses,
        excluded: &DeviceClasses,
        test: &'a Test,
    ) -> Result<Option<Condition>, Remark> {
        let Some(when) = &self.options.when else {
            return match self.finder.find(failed, excluded) {
                FoundWhen::Condition(when) => Ok(Some(when)),
                FoundWhen::Everywhere => Ok(None),
                FoundWhen::Inseparable => {
                    Err(Remark::NoCondition(contrast(self.machines, failed, excluded)))
                }
            };
        };
        if let Some(class) =
            excluded.iter().find(|&&class| self.finder.decide(when, class) == Truth::True)
        {
            return Err(Remark::WhenHoldsWherePassed(self.machines[class.machine].label()));
        }
        if failed.union(excluded).any(|&class| self.finder.decide(when, class) == Truth::Undecided)
        {
            self.add_remark(Remark::Unconfirmed, test);
        }
        Ok(Some(when.clone()))
    }
}

/// What a failed test lacked. A runtime may load the driver on a thread of its own, and then only
/// that thread's panic, in the test's `output`, says so.
fn requirement(message: &str, output: &str) -> Option<Condition> {
    let in_panics = || failure::missing_requirement(output.split_once(" panicked at ")?.1);
    failure::missing_requirement(message).or_else(in_panics)
}

/// Says where the test failed and where it passed, with a fact that may tell those apart.
fn contrast(machines: &[MachineRuns], failed: &DeviceClasses, excluded: &DeviceClasses) -> String {
    let at = |classes: &DeviceClasses| {
        Vec::from_iter(classes.iter().map(|class| &machines[class.machine]))
    };
    let (failures, passed) = (at(failed), at(excluded));
    let labels =
        |machines: &[&MachineRuns]| first_few(machines.iter().map(|group| group.label()), 4);
    let pairs = failures.iter().flat_map(|a| passed.iter().map(|b| (&a.machine, &b.machine)));
    let mut same_hardware = pairs.filter(|(a, b)| hardware(a) == hardware(b));
    let clue = same_hardware.find_map(|(a, b)| difference(a, b));
    let clue = clue.map_or(String::new(), |(fact, reading)| format!(", where {fact} {reading}"));
    format!("it failed on {}{clue}, and passed on {}", labels(&failures), labels(&passed))
}

/// A test that passes alone counts as passing, since an xfail would run it in a fresh process.
fn has_passed(judgement: &Judgement) -> bool {
    judgement.outcome == Outcome::Passed
        || judgement.verdict == Verdict::Flaky
        || judgement.passes_alone()
}
