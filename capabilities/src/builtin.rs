//! The machines that come with gpugate, for planning without the hardware.

use crate::Machine;

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../machines/", $name, ".json")))),*]
    };
}

#[rustfmt::skip]
static FILES: &[(&str, &str)] = &files![
    "no-gpu", "t4", "l4", "a100-mig", "vgpu", "h100", "two-gpus", "windows-wddm", "windows-tcc",
    "windows-mcdm", "wsl2", "orin", "gh200", "gb10"
];

impl Machine {
    /// The names that [`Machine::builtin`] knows.
    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        FILES.iter().map(|(name, _)| *name)
    }

    /// The built-in machine of this name. Its `origin` says where its readings come from, and a fact
    /// with no source is left unread.
    pub fn builtin(name: &str) -> Option<Self> {
        let (_, json) = FILES.iter().find(|(known, _)| *known == name)?;
        Some(serde_json::from_str(json).expect("a built-in machine is valid"))
    }
}
