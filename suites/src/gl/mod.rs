//! Headless OpenGL on one EGL device, and its objects as CUDA sees them.

mod api;
mod context;
mod interop;
mod objects;

pub use context::Gl;
pub use interop::MappedBuffer;
pub use objects::{Buffer, Texture};
