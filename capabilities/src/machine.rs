//! The machine record: all that plans are made from, and all that a machine file holds.

use std::borrow::Cow;
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::catalogue::{Group, Source};
use crate::{Fact, Facts, Reading, Size, Value};

/// What a machine can do. It holds nothing that identifies the machine or its user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// The version of the file format.
    pub format: FormatVersion,
    /// Where the readings come from.
    pub origin: Origin,
    /// The state of the GPU stack.
    pub stack: Stack,
    /// The readings that hold for the whole machine.
    pub facts: Facts,
    /// The devices that CUDA shows, in its order. Empty unless the stack is usable.
    pub devices: Vec<Device>,
}

/// A file's format version. It is written as `LATEST`, and a later one is refused when read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FormatVersion<const LATEST: u64 = 1>;

/// Where a machine's readings come from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The probe read them on a real machine.
    Captured,
    /// They were written down from these public figures.
    Written(String),
}

/// The state of a machine's GPU stack.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Stack {
    /// CUDA shows at least one device.
    Usable,
    /// There is no GPU to use, so GPU tests skip.
    Absent {
        /// Why, as in "hidden by CUDA_VISIBLE_DEVICES".
        reason: String,
    },
    /// There should be a GPU, but it cannot be used, so GPU tests fail.
    Broken {
        /// What went wrong.
        cause: String,
        /// What usually mends it.
        fix: String,
    },
    /// Nothing needed a GPU, so the drivers were left alone.
    Unprobed,
}

/// One device that CUDA shows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// The other devices whose memory this one reaches, unless that could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peers: Option<Vec<usize>>,
    /// Its readings.
    pub facts: Facts,
}

impl Machine {
    /// A captured machine with no readings yet.
    pub fn new(stack: Stack) -> Self {
        let (facts, devices) = Default::default();
        Self { format: FormatVersion, origin: Origin::Captured, stack, facts, devices }
    }

    /// What is known of `fact`, on the device of this index if the fact is a device's.
    pub fn reading(&self, fact: &Fact, device: Option<usize>) -> Cow<'_, Reading> {
        let device = device.and_then(|index| self.devices.get(index));
        if let Some(reading) = device.and_then(|d| d.facts.get(fact)).or(self.facts.get(fact)) {
            return Cow::Borrowed(reading);
        }
        let group = fact.spec().group;
        Cow::Owned(match &self.stack {
            Stack::Absent { reason } if group.is_per_device() => {
                Reading::NotApplicable(reason.clone())
            }
            Stack::Broken { cause, .. } if group.concerns_gpu() => {
                Reading::Unreadable(cause.clone())
            }
            _ if fact.spec().source == Source::RunOption => Value::Text("none".to_owned()).into(),
            _ if group == Group::Binary => {
                Reading::Unreadable("it belongs to a test binary, and none recorded it".to_owned())
            }
            _ => Reading::Unreadable("this machine's record lacks it".to_owned()),
        })
    }

    /// The indices to decide a condition on: each device, or none at all if there is no device.
    pub fn viewpoints(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        (0..self.devices.len()).map(Some).chain(self.devices.is_empty().then_some(None))
    }

    /// A device as messages name it: `GPU 0 (NVIDIA L4)`.
    pub fn device_label(&self, index: usize) -> String {
        let wsl = self.facts.is_true("wsl");
        format!("GPU {index} ({}{})", self.devices[index].name(), if wsl { ", WSL" } else { "" })
    }

    /// Adds the readings that another probe of the same machine made.
    pub fn merge(&mut self, other: &Self) {
        if self.stack == Stack::Unprobed {
            self.stack = other.stack.clone();
            self.devices.clone_from(&other.devices);
        }
        self.facts.merge(&other.facts);
        for (device, other) in self.devices.iter_mut().zip(&other.devices) {
            device.facts.merge(&other.facts);
        }
    }
}

impl Device {
    /// Its name, as CUDA gives it.
    pub fn name(&self) -> &str {
        match self.facts.value("gpu.name") {
            Some(Value::Text(name)) => name,
            _ => "unnamed",
        }
    }

    /// Its memory, if that was read.
    pub fn memory(&self) -> Option<Size> {
        match self.facts.value("gpu.memory")? {
            Value::Size(size) => Some(*size),
            _ => None,
        }
    }
}

impl Stack {
    /// Whether it is [`Stack::Broken`].
    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broken { .. })
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usable => f.write_str("usable"),
            Self::Absent { reason } => write!(f, "absent: {reason}"),
            Self::Broken { cause, fix } => write!(f, "broken: {cause}. Likely fix: {fix}"),
            Self::Unprobed => f.write_str("not probed"),
        }
    }
}

impl<const LATEST: u64> Serialize for FormatVersion<LATEST> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(LATEST)
    }
}

impl<'de, const LATEST: u64> Deserialize<'de> for FormatVersion<LATEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let version = u64::deserialize(deserializer);
        match version.map_err(|error| D::Error::custom(format!("`format`: {error}")))? {
            known if (1..=LATEST).contains(&known) => Ok(Self),
            other => Err(D::Error::custom(format!(
                "this is format version {other}, and the latest that this gpugate reads is \
                 {LATEST}: upgrade gpugate"
            ))),
        }
    }
}
