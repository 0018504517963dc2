//! Finds a short condition that holds where a test failed, and nowhere that it passed.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::{Condition, Fact, Machine, Names, Scope, Truth};

/// The facts that are tried, in order.
const PLAIN: [&str; 7] = ["os", "arch", "gpu.arch", "gpu.name", "driver.version", "wsl", "cuda"];

/// A model of device, by the index of its machine and of the first such device there, if any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub site: usize,
    device: Option<usize>,
}

type Set = BTreeSet<Spot>;

pub struct Spots<'a> {
    machines: Vec<&'a Machine>,
    names: &'a Names,
    /// Thousands of failures share a few sets of machines.
    separated: HashMap<(Set, Set), Option<Option<Condition>>>,
}

impl<'a> Spots<'a> {
    pub fn new(machines: Vec<&'a Machine>, names: &'a Names) -> Self {
        Self { machines, names, separated: HashMap::new() }
    }

    /// The spots of these devices, or all of the site's for a test that took none. Never empty.
    pub fn of(&self, site: usize, devices: &[usize]) -> Vec<Spot> {
        let machine = self.machines[site];
        let first_like = |device: Option<usize>| {
            let name = machine.devices.get(device?)?.name();
            machine.devices.iter().position(|other| other.name() == name)
        };
        let spot = |device| Spot { site, device: first_like(device) };
        match devices {
            [] => machine.viewpoints().map(spot).collect(),
            _ => devices.iter().copied().map(Some).map(spot).collect(),
        }
    }

    /// Where an entry for the failures `inside` must not apply: the whole of each other machine
    /// that `passed`, and on a machine that did both, the devices that passed.
    pub fn to_leave_out(&self, inside: &Set, passed: &Set) -> Set {
        let widen = |&spot: &Spot| match inside.iter().any(|failed| failed.site == spot.site) {
            true => vec![spot],
            false => self.of(spot.site, &[]),
        };
        passed.difference(inside).flat_map(widen).collect()
    }

    pub fn decide(&self, condition: &Condition, spot: Spot) -> Truth {
        let machine = self.machines[spot.site];
        condition.decide(Scope { machine, device: spot.device, names: self.names })
    }

    /// A `when` for `inside` and not for `outside`, if one is found. It may be no condition at all.
    pub fn separate(&mut self, inside: &Set, outside: &Set) -> Option<Option<Condition>> {
        let key = (inside.clone(), outside.clone());
        if !self.separated.contains_key(&key) {
            self.separated.insert(key.clone(), self.search(inside, outside));
        }
        self.separated[&key].clone()
    }

    fn search(&self, inside: &Set, outside: &Set) -> Option<Option<Condition>> {
        let values = PLAIN.map(|name| self.values(name, inside));
        let shared = |wanted: &str| {
            let (_, values) = PLAIN.iter().zip(&values).find(|(name, _)| **name == wanted)?;
            values.first().filter(|_| values.len() == 1).cloned()
        };
        let has_devices = inside.iter().all(|spot| spot.device.is_some());
        let identity = if has_devices { &["os", "gpu.name"][..] } else { &["os", "arch", "cuda"] };
        let narrow = Vec::from_iter(identity.iter().copied().filter_map(shared)).join(" && ");
        if outside.is_empty() {
            return Some(narrow.parse().ok());
        }
        let one_of = |(name, values): (&&str, &BTreeSet<String>)| {
            let values = values.iter().map(|clause| Some(clause.split_once(" == ")?.1));
            Some(format!("{name} in [{}]", values.collect::<Option<Vec<_>>>()?.join(", ")))
        };
        let candidates = PLAIN.into_iter().filter_map(shared);
        let candidates =
            candidates.chain(PLAIN.iter().zip(&values).filter_map(one_of)).chain([narrow]);
        let fits = |when: &Condition| {
            // A broken stack leaves its GPU facts undecided for good, and that excuses nothing.
            let is_broken = |spot: Spot| self.machines[spot.site].stack.is_broken();
            let bar = |spot| if is_broken(spot) { Truth::Undecided } else { Truth::False };
            inside.iter().all(|&spot| self.decide(when, spot) == Truth::True)
                && outside.iter().all(|&spot| self.decide(when, spot) <= bar(spot))
        };
        candidates.filter_map(|text| text.parse().ok()).find(fits).map(Some)
    }

    /// A clause for each value that the fact has at these spots, or none if any lacks a value.
    fn values(&self, name: &'static str, spots: &Set) -> BTreeSet<String> {
        let fact = Fact::known(name);
        let clause = |spot: &Spot| {
            let reading = self.machines[spot.site].reading(&fact, spot.device);
            Some(Condition::observed(&fact, &reading)?.to_string())
        };
        spots.iter().map(clause).collect::<Option<_>>().unwrap_or_default()
    }
}
