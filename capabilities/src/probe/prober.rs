//! Puts the probe's questions, several at once, and joins the answers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::asking::{Launcher, Pending};
use super::findings::{FailedTrial, Probe, Problem};
use super::question::{Answer, Question};
use super::{assemble, on_demand, stack};
use crate::catalogue::Source;
use crate::driver::{DeviceId, TrialFailure};
use crate::{Fact, Facts, Reading, Stack};

/// Reads facts through child processes.
pub struct Prober {
    /// What starts the children.
    pub launcher: Box<dyn Launcher>,
    /// How long each child may take.
    pub limit: Duration,
}

impl Prober {
    /// Reads the cheap facts: the host's, and those from CUDA, NVML and EGL.
    pub fn run(&self) -> Probe {
        self.probe(&Question::Cuda)
    }

    /// Like [`run`](Self::run), for a caller that is about to start workers.
    pub fn run_for_workers(&self) -> Probe {
        // A child on Windows inherits the caller's pipes whatever it is told, and would hold them open.
        self.probe(if cfg!(unix) { &Question::CudaForWorkers } else { &Question::Cuda })
    }

    fn ask(&self, question: &Question) -> Pending {
        Pending::ask(&*self.launcher, question, self.limit)
    }

    fn probe(&self, cuda: &Question) -> Probe {
        let [cuda, nvml, egl] = [cuda, &Question::Nvml, &Question::Egl].map(|it| self.ask(it));
        let mut probe = Probe::host_only();

        let cuda = cuda.finish();
        let mask = stack::Mask::of_this_process();
        let unmasked =
            mask.needs_second_look(&cuda).then(|| self.ask(&Question::UnmaskedCuda).finish());
        let nvml = nvml.finish();
        probe.machine.stack = stack::judge(&cuda, unmasked.as_ref(), &mask, &nvml.report);
        let egl = (probe.machine.stack == Stack::Usable).then(|| egl.finish());
        assemble::fill(&mut probe, cuda, nvml, egl);
        tracing::debug!("the GPU stack is {}", probe.machine.stack);
        probe
    }

    /// Has each device make a context and run a small kernel, all at once, and says what is wrong
    /// with each.
    pub fn try_devices(&self, ids: &[DeviceId]) -> Vec<Option<FailedTrial>> {
        let pending = Vec::from_iter(ids.iter().map(|&id| self.ask(&Question::Trial(id))));
        let judge = |pending: Pending| match pending.finish::<Option<TrialFailure>>() {
            Answer { cut_short: Some(cause), .. } => Some(FailedTrial {
                problem: Problem { cause, fix: stack::STUCK_FIX.to_owned() },
                is_sick: true,
            }),
            Answer { report, .. } => report.map(|failure| FailedTrial::of(&failure)),
        };
        pending.into_iter().map(judge).collect()
    }

    /// Reads those of `facts` that are still unread, apart from a test binary's own. If one concerns
    /// the GPU and the drivers have not been asked yet, this asks them first.
    pub fn read_facts(&self, probe: &mut Probe, facts: &[Fact]) {
        let wanted = facts.iter().filter(|fact| fact.spec().source != Source::Custom);
        let mut wanted: BTreeSet<&Fact> = wanted.collect();
        wanted.retain(|fact| probe.machine.facts.get(fact).is_none());
        if probe.machine.stack == Stack::Unprobed
            && wanted.iter().any(|fact| fact.spec().group.concerns_gpu())
        {
            let earlier = std::mem::replace(probe, self.run());
            probe.machine.facts.merge(&earlier.machine.facts);
        }

        let machine = &mut probe.machine;
        let batches = on_demand::read_harmless(machine, wanted.into_iter().cloned());
        let ask = |batch: &Vec<Fact>| self.ask(&Question::Facts(batch.clone()));
        let pending: Vec<Pending> = batches.iter().map(ask).collect();
        for (batch, pending) in batches.into_iter().zip(pending) {
            let Answer::<Facts> { report, cut_short } = pending.finish();
            for fact in batch {
                let lost = || Reading::Unreadable(cut_short.clone().unwrap_or_default());
                let reading = report.get(&fact).cloned().unwrap_or_else(lost);
                machine.facts.set(fact, reading);
            }
        }
    }
}
