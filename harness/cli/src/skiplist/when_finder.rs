//! Finds a short condition that holds where a test failed, and nowhere that it passed.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::{Condition, Fact, Machine, Names, Scope, Truth};

use crate::machine_diff::sanitizer_tool;

/// The facts that a `when` is made from, in the order that they are tried.
const WHEN_FACTS: [&str; 8] =
    ["os", "arch", "gpu.arch", "gpu.name", "driver.version", "wsl", "cuda", "sanitizer.tool"];

/// The devices of one model on one machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceClass {
    /// The index of the machine.
    pub machine: usize,
    /// The index of the first such device, unless the machine has no device.
    device: Option<usize>,
}

pub type DeviceClasses = BTreeSet<DeviceClass>;

#[derive(Clone)]
pub enum FoundWhen {
    Condition(Condition),
    /// Nothing needs to be excluded, and the failing machines have nothing in common.
    Everywhere,
    /// None of the candidate facts tells the two sides apart.
    Inseparable,
}

pub struct WhenFinder<'a> {
    machines: Vec<&'a Machine>,
    names: &'a Names,
    /// Past results. They save `update` a fifth of its time on 2,500 failures from two machines.
    found: HashMap<(DeviceClasses, DeviceClasses), FoundWhen>,
}

impl<'a> WhenFinder<'a> {
    pub fn new(machines: Vec<&'a Machine>, names: &'a Names) -> Self {
        Self { machines, names, found: HashMap::new() }
    }

    /// The classes of these devices. With no devices, every class of the machine. Never empty.
    pub fn classes_of(&self, index: usize, devices: &[usize]) -> Vec<DeviceClass> {
        let machine = self.machines[index];
        let first_like = |device: Option<usize>| {
            let name = machine.devices.get(device?)?.name();
            machine.devices.iter().position(|other| other.name() == name)
        };
        let class = |device| DeviceClass { machine: index, device: first_like(device) };
        match devices {
            [] => machine.viewpoints().map(class).collect(),
            _ => devices.iter().copied().map(Some).map(class).collect(),
        }
    }

    /// Where a new entry must not apply. A machine that only passed is excluded whole. On a machine
    /// that also failed, only the devices that passed are excluded.
    pub fn to_exclude(&self, failed: &DeviceClasses, passed: &DeviceClasses) -> DeviceClasses {
        let also_failed = |machine| failed.iter().any(|class| class.machine == machine);
        let widen = |&class: &DeviceClass| match also_failed(class.machine) {
            true => vec![class],
            false => self.classes_of(class.machine, &[]),
        };
        passed.difference(failed).flat_map(widen).collect()
    }

    pub fn decide(&self, condition: &Condition, class: DeviceClass) -> Truth {
        let machine = self.machines[class.machine];
        condition.decide(Scope { machine, device: class.device, names: self.names })
    }

    /// The condition for the sanitizers under which a test `failed`, unless it also failed without.
    pub fn sanitizers(&self, failed: &DeviceClasses) -> Option<Condition> {
        let tools = failed.iter().map(|class| sanitizer_tool(self.machines[class.machine]));
        match &Vec::from_iter(tools.collect::<Option<BTreeSet<String>>>()?)[..] {
            [tool] => format!("sanitizer.tool == {tool}").parse().ok(),
            tools => format!("sanitizer.tool in [{}]", tools.join(", ")).parse().ok(),
        }
    }

    /// Looks for a `when` that holds for all that `failed`, and for nothing that is `excluded`.
    pub fn find(&mut self, failed: &DeviceClasses, excluded: &DeviceClasses) -> FoundWhen {
        let key = (failed.clone(), excluded.clone());
        if !self.found.contains_key(&key) {
            self.found.insert(key.clone(), self.search(failed, excluded));
        }
        self.found[&key].clone()
    }

    fn search(&self, failed: &DeviceClasses, excluded: &DeviceClasses) -> FoundWhen {
        let values = WHEN_FACTS.map(|name| self.values(name, failed));
        let shared = |wanted: &str| {
            let (_, values) = WHEN_FACTS.iter().zip(&values).find(|(name, _)| **name == wanted)?;
            values.first().filter(|_| values.len() == 1).cloned()
        };
        let has_devices = failed.iter().all(|class| class.device.is_some());
        let identity = if has_devices { &["os", "gpu.name"][..] } else { &["os", "arch", "cuda"] };
        let narrow = Vec::from_iter(identity.iter().copied().filter_map(shared)).join(" && ");
        if excluded.is_empty() {
            return narrow.parse().map_or(FoundWhen::Everywhere, FoundWhen::Condition);
        }
        let one_of = |(name, values): (&&str, &BTreeSet<String>)| {
            let values = values.iter().map(|clause| Some(clause.split_once(" == ")?.1));
            Some(format!("{name} in [{}]", values.collect::<Option<Vec<_>>>()?.join(", ")))
        };
        let candidates = WHEN_FACTS.into_iter().filter_map(shared);
        let candidates =
            candidates.chain(WHEN_FACTS.iter().zip(&values).filter_map(one_of)).chain([narrow]);
        let fits = |when: &Condition| {
            // On a broken stack, GPU facts are undecided. An undecided entry excuses no failure.
            let is_broken = |class: DeviceClass| self.machines[class.machine].stack.is_broken();
            let highest_allowed =
                |class| if is_broken(class) { Truth::Undecided } else { Truth::False };
            failed.iter().all(|&class| self.decide(when, class) == Truth::True)
                && excluded.iter().all(|&class| self.decide(when, class) <= highest_allowed(class))
        };
        let found = candidates.filter_map(|text| text.parse().ok()).find(fits);
        found.map_or(FoundWhen::Inseparable, FoundWhen::Condition)
    }

    /// A clause for each value that the fact has in these classes. Empty if any lacks a value.
    fn values(&self, name: &'static str, classes: &DeviceClasses) -> BTreeSet<String> {
        let fact = Fact::known(name);
        let clause = |class: &DeviceClass| {
            let reading = self.machines[class.machine].reading(&fact, class.device);
            Some(Condition::observed(&fact, &reading)?.to_string())
        };
        classes.iter().map(clause).collect::<Option<_>>().unwrap_or_default()
    }
}
