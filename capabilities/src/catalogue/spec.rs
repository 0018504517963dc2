//! What the declaration of a fact consists of.

use std::fmt;

/// The declaration of a fact.
#[derive(Debug, PartialEq, Eq)]
pub struct Spec {
    /// Its name in conditions. For a fact with an argument, the part before the parenthesis.
    pub name: &'static str,
    /// The values that it takes.
    pub ty: Type,
    /// What it describes.
    pub group: Group,
    /// What it means, in one line.
    pub meaning: &'static str,
    /// Where the probe reads it.
    pub source: Source,
}

/// The values that a fact takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// True or false.
    Bool,
    /// A whole number.
    Int,
    /// An amount of memory.
    Size,
    /// A version whose first number is never above `max_major`, and which has at least `parts`
    /// numbers that matter. Both let the parser refuse comparisons that could never hold.
    Version {
        /// The bound on the first number.
        max_major: u32,
        /// How many numbers an equality must give.
        parts: usize,
    },
    /// True if the library loads; compares as its version.
    Library,
    /// Free text.
    Text,
    /// One of these words. A machine may report another, which a condition gives in quotes.
    Word(&'static [&'static str]),
}

/// What a fact describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// The computer and its operating system.
    Host,
    /// The NVIDIA driver.
    Stack,
    /// One device.
    Device,
    /// How one device is shared.
    Partitioning,
    /// One device's graphics side.
    Graphics,
    /// Installed libraries and tools, and the environment.
    Software,
    /// How one test binary was built, and how it is run. The probe knows nothing of it.
    Binary,
    /// A CUDA attribute of one device.
    Attribute,
    /// Whatever a project defines.
    Custom,
}

impl Group {
    /// Whether each device has its own reading.
    pub fn is_per_device(self) -> bool {
        matches!(self, Self::Device | Self::Partitioning | Self::Graphics | Self::Attribute)
    }

    /// Whether it says something of the GPU stack, and so cannot be trusted when that is broken.
    pub fn concerns_gpu(self) -> bool {
        !matches!(self, Self::Host | Self::Software | Self::Binary)
    }
}

/// Where the probe reads a fact.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The operating system.
    System,
    /// The CUDA driver.
    Cuda,
    /// `cuDeviceGetAttribute`, with this number.
    Attribute(i32),
    /// NVML.
    Nvml,
    /// EGL.
    Egl,
    /// This library, loaded for the purpose.
    Library(ToolkitLibrary),
    /// The driver's entry point that the argument names.
    Symbol,
    /// The program that the argument names.
    Tool,
    /// The header file that the argument names.
    Header,
    /// The variable that the argument names.
    Env,
    /// The path that the argument names.
    Filesystem,
    /// The cargo profile that a test binary was built with.
    CargoProfile,
    /// An option of the run. It is `none` unless the run says otherwise.
    RunOption,
    /// A `#[gpugate::fact]` function, or a named condition.
    Custom,
}

/// A library of the CUDA toolkit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ToolkitLibrary {
    /// Its file's name without prefix, version or extension.
    pub base_name: &'static str,
    /// How it tells its version.
    pub version: VersionCall,
}

/// An entry point that tells a library's version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VersionCall {
    /// Writes the major and the minor version.
    Pair(&'static str),
    /// Writes 1000 times the major version plus 10 times the minor.
    Thousands(&'static str),
    /// Writes the part of the version that its first argument asks for.
    Property(&'static str),
    /// `ncclGetVersion`, which has an encoding of its own.
    Nccl,
    /// `nvJitLinkVersion`, or before 12.3, the version in the names of its entry points.
    NvJitLink,
    /// NVVM's compiler, whose output names its CUDA release.
    Nvvm,
}

impl Spec {
    /// What to show between the parentheses, for a fact that takes an argument.
    pub fn argument(&self) -> Option<&'static str> {
        match self.source {
            Source::Symbol | Source::Tool | Source::Header | Source::Env | Source::Custom => {
                Some("NAME")
            }
            Source::Filesystem => Some("PATH"),
            _ => None,
        }
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "Host",
            Self::Stack => "Stack",
            Self::Device => "Device",
            Self::Partitioning => "Partitioning",
            Self::Graphics => "Graphics",
            Self::Software => "Software",
            Self::Binary => "Test binary",
            Self::Attribute => "CUDA device attributes",
            Self::Custom => "Custom",
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.pad("true or false"),
            Self::Int => f.pad("integer"),
            Self::Size => f.pad("size"),
            Self::Version { .. } => f.pad("version"),
            Self::Library => f.pad("library version"),
            Self::Text => f.pad("text"),
            Self::Word(words) => f.pad(&words.join(", ")),
        }
    }
}
