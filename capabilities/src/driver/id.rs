use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The variable that chooses which devices CUDA shows.
pub const MASK: &str = "CUDA_VISIBLE_DEVICES";

/// The UUID by which CUDA, NVML and EGL all know a device. It prints with dashes and no prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(u128);

impl Uuid {
    /// The UUID as 32 hexadecimal digits.
    pub fn hex(self) -> String {
        format!("{:032x}", self.0)
    }
}

impl From<[u8; 16]> for Uuid {
    fn from(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }
}

impl FromStr for Uuid {
    type Err = &'static str;

    /// Takes NVML's spellings: after `GPU-` or `MIG-`, or bare as on Orin.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = text.trim_start_matches("GPU-").trim_start_matches("MIG-").replace('-', "");
        let number = u128::from_str_radix(&hex, 16).ok().filter(|_| hex.len() == 32);
        number.map(Self).ok_or("text that is not a UUID")
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = self.hex();
        f.pad(&[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }
}

crate::serde_as_text!(Uuid);

/// Names a device in every process of a machine, whatever the mask. It identifies the hardware, so
/// it stays out of machine files and records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DeviceId {
    /// The GPU's UUID, or a MIG instance's own.
    pub uuid: Uuid,
    /// Whether that is a MIG instance's.
    pub mig: bool,
}

impl DeviceId {
    /// The entry of `CUDA_VISIBLE_DEVICES` that shows this device.
    pub fn mask_entry(&self) -> String {
        format!("{}-{}", if self.mig { "MIG" } else { "GPU" }, self.uuid)
    }
}
