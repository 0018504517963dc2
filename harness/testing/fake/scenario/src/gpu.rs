use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Fault, Faults};

/// The numbers that `cuda.h` gives to the attributes which scenarios change.
#[allow(missing_docs)]
pub mod attribute {
    pub const MULTIPROCESSOR_COUNT: i32 = 16;
    pub const INTEGRATED: i32 = 18;
    pub const COMPUTE_MODE: i32 = 20;
    pub const PCI_BUS_ID: i32 = 33;
    pub const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    pub const COMPUTE_CAPABILITY_MINOR: i32 = 76;
    pub const MANAGED_MEMORY: i32 = 83;
    pub const CONCURRENT_MANAGED_ACCESS: i32 = 89;
    pub const MEMORY_POOLS_SUPPORTED: i32 = 115;
    pub const CLUSTER_LAUNCH: i32 = 120;
    pub const TENSOR_MAP_ACCESS_SUPPORTED: i32 = 127;
    pub const MPS_ENABLED: i32 = 133;

    /// A value of [`COMPUTE_MODE`].
    pub const PROHIBITED: i32 = 2;
    /// A value of [`COMPUTE_MODE`].
    pub const EXCLUSIVE_PROCESS: i32 = 3;
}

/// A device's UUID. It prints with dashes and no prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uuid(pub [u8; 16]);

impl Uuid {
    /// Holds a zero byte, which cuts the UUID short for code that reads it as a C string.
    fn numbered(slot: u8, instance: u8) -> Self {
        let mut bytes = *b"\x00\x00\x5e\x00\x1c\x9a\x4b\x07\x8d\x21\x63\xf0\x3a\xb4\xc5\xd6";
        bytes[0] = 0xa0 + slot;
        bytes[1] = instance;
        Self(bytes)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, byte)| {
            write!(f, "{}{byte:02x}", if [4, 6, 8, 10].contains(&index) { "-" } else { "" })
        })
    }
}

/// A GPU's current MIG mode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mig {
    /// The GPU has no MIG.
    Unsupported,
    /// It has, and MIG is off.
    Disabled,
    /// MIG is on, with these instances.
    Enabled(Vec<MigInstance>),
}

/// A slice of an A100.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MigInstance {
    /// Its place among the GPU's seven slots.
    pub slot: u8,
    /// Its own UUID.
    pub uuid: Uuid,
    /// In bytes.
    pub memory: u64,
    /// How many multiprocessors it has.
    pub multiprocessors: i32,
}

/// A physical GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    /// CUDA's name for it.
    pub name: String,
    /// NVML's name for it, where that differs. It need not be UTF-8.
    pub nvml_name: Option<Vec<u8>>,
    /// Set by [`Scenario::of`](crate::Scenario::of).
    pub uuid: Uuid,
    /// What NVML puts before the UUID: `GPU-`, or nothing on Orin.
    pub uuid_prefix: String,
    /// In bytes.
    pub memory: u64,
    /// CUDA attributes by number. One that is not here is an invalid value, as in an older driver.
    pub attributes: BTreeMap<i32, i32>,
    /// Its MIG mode and instances.
    pub mig: Mig,
    /// An `nvmlGpuVirtualizationMode_t`.
    pub virtualization: u32,
    /// An `nvmlDriverModel_t`. NVML does not support the query where there is none.
    pub driver_model: Option<u32>,
    /// Whether it has fallen off the bus, so that CUDA does not list it.
    pub lost: bool,
    /// Calls that misbehave for this GPU alone.
    pub faults: Faults,
}

impl Gpu {
    /// An H100 in a cloud machine, with attributes measured on one. The other GPUs start from these.
    pub fn h100() -> Self {
        Self {
            name: "NVIDIA H100 80GB HBM3".into(),
            nvml_name: None,
            uuid: Uuid::numbered(0, 0),
            uuid_prefix: "GPU-".into(),
            memory: 81_079 << 20,
            attributes: serde_json::from_str(include_str!("h100-attributes.json"))
                .expect("the H100's attributes are a JSON map"),
            mig: Mig::Disabled,
            virtualization: 1,
            driver_model: None,
            lost: false,
            faults: Faults::new(),
        }
    }

    /// A GPU without MIG.
    pub fn model(name: &str, (major, minor): (i32, i32), mebibytes: u64, sms: i32) -> Self {
        Self { name: name.into(), memory: mebibytes << 20, mig: Mig::Unsupported, ..Self::h100() }
            .attribute(attribute::COMPUTE_CAPABILITY_MAJOR, major)
            .attribute(attribute::COMPUTE_CAPABILITY_MINOR, minor)
            .attribute(attribute::MULTIPROCESSOR_COUNT, sms)
            .attribute(attribute::CLUSTER_LAUNCH, (major >= 9).into())
            .attribute(attribute::TENSOR_MAP_ACCESS_SUPPORTED, (major >= 9).into())
    }

    /// A T4.
    pub fn t4() -> Self {
        Self::model("Tesla T4", (7, 5), 15_360, 40)
    }

    /// An A100 on bare metal, with MIG on and an instance in each of these slots.
    pub fn a100_mig(slots: &[u8]) -> Self {
        let instance = |&slot| MigInstance {
            slot,
            uuid: Uuid::numbered(0, slot + 1),
            memory: 19_968 << 20,
            multiprocessors: 14,
        };
        Self {
            mig: Mig::Enabled(slots.iter().map(instance).collect()),
            virtualization: 0,
            ..Self::model("NVIDIA A100 80GB PCIe", (8, 0), 81_920, 108)
        }
    }

    /// Sets a CUDA attribute.
    pub fn attribute(mut self, attribute: i32, value: i32) -> Self {
        self.attributes.insert(attribute, value);
        self
    }

    /// Makes `call` misbehave for this GPU.
    pub fn fault(mut self, call: &str, fault: Fault) -> Self {
        self.faults.insert(call.into(), fault);
        self
    }

    pub(crate) fn in_slot(mut self, slot: u8) -> Self {
        self.uuid = Uuid::numbered(slot, 0);
        if let Mig::Enabled(instances) = &mut self.mig {
            for instance in instances {
                instance.uuid = Uuid::numbered(slot, instance.slot + 1);
            }
        }
        self.attribute(attribute::PCI_BUS_ID, slot.into())
    }
}
