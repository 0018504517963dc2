//! Chooses sets of devices.

use gpugate_capabilities::{Fact, Machine, Truth};

use crate::GpuCount;

/// This many sets are enough to spread tests over a large host.
const MAX_SETS: usize = 64;

/// How many devices a test needs, and how they must relate to each other.
#[derive(Debug, Clone, Copy)]
pub(super) struct DeviceNeeds {
    pub count: GpuCount,
    pub peers: bool,
    pub same_model: bool,
}

impl DeviceNeeds {
    /// The largest sets of `candidates` that meet these needs. With a `certainty` of `Undecided`,
    /// two devices count as compatible unless they are known not to be.
    pub fn sets(
        self,
        machine: &Machine,
        candidates: &[usize],
        certainty: Truth,
    ) -> Vec<Vec<usize>> {
        let most = self.count.most.map_or(candidates.len(), |most| most.min(candidates.len()));
        let fit = |a, b| self.fit(machine, a, b) >= certainty;
        let of_size = |size| {
            let mut sets = Vec::new();
            // Sets that share no device come first, so that `MAX_SETS` never leaves one out.
            let mut unused = candidates.to_vec();
            while let Some(set) = extend(Vec::new(), &unused, size, &fit, 1).pop() {
                unused.retain(|device| !set.contains(device));
                sets.push(set);
            }
            let mut others = extend(Vec::new(), candidates, size, &fit, MAX_SETS);
            others.retain(|set| !sets.contains(set));
            sets.extend(others);
            sets
        };
        let sizes = (self.count.least.max(1)..=most).rev();
        sizes.map(of_size).find(|sets| !sets.is_empty()).unwrap_or_default()
    }

    fn fit(self, machine: &Machine, a: usize, b: usize) -> Truth {
        let reaches = |from: usize, to| match &machine.devices[from].peers {
            Some(peers) => peers.contains(&to).into(),
            None => Truth::Undecided,
        };
        let mut fit = Truth::True;
        if self.peers {
            fit = reaches(a, b).min(reaches(b, a));
        }
        if self.same_model {
            let name = |device| machine.reading(&Fact::known("gpu.name"), Some(device));
            fit = fit.min(match (name(a).value(), name(b).value()) {
                (Some(a), Some(b)) => (a == b).into(),
                _ => Truth::Undecided,
            });
        }
        fit
    }

    /// The needs in words, such as `2 GPUs of one model`.
    pub fn describe(self) -> String {
        let count = match self.count.least {
            1 => "a GPU".to_owned(),
            least => format!("{least} GPUs"),
        };
        let model = if self.same_model { " of one model" } else { "" };
        let peers = if self.peers { " with peer access" } else { "" };
        format!("{count}{model}{peers}")
    }
}

/// Up to `limit` ways to grow `set` to `size` with devices from `rest`, such that each pair fits.
fn extend(
    set: Vec<usize>,
    rest: &[usize],
    size: usize,
    fit: &impl Fn(usize, usize) -> bool,
    limit: usize,
) -> Vec<Vec<usize>> {
    if set.len() == size {
        return vec![set];
    }
    let mut found = Vec::new();
    for (index, &next) in rest.iter().enumerate() {
        if found.len() == limit || set.len() + rest.len() - index < size {
            break;
        }
        let later = rest[index + 1..].iter().copied();
        let fitting = Vec::from_iter(later.filter(|&other| fit(next, other)));
        let grown = [&set[..], &[next]].concat();
        found.extend(extend(grown, &fitting, size, fit, limit - found.len()));
    }
    found
}
