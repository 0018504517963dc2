//! Loads libraries, and calls into them without trusting that a success wrote its outputs.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;

use super::{CallFailure, DriverError};

pub type Result<T> = std::result::Result<T, DriverError>;

/// A library that stays loaded until the process ends.
#[derive(Clone, Copy)]
pub struct Library(&'static libloading::Library);

impl Library {
    /// Loads `file` by the system's own search, as the user's code would.
    pub fn open(file: &str) -> Result<Self> {
        // SAFETY: loading runs the library's initialisers, and callers name only GPU libraries.
        match unsafe { libloading::Library::new(file) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => {
                let message = error.source().unwrap_or(&error).to_string();
                Err(DriverError::new(
                    file.to_owned(),
                    CallFailure::NotLoaded(loader_reason(&message)),
                ))
            }
        }
    }

    /// # Safety
    /// `F` must be the type of a pointer to the function `name`.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(name).ok().map(|symbol| *symbol) }
    }

    fn address(self, name: &str) -> Option<*const c_void> {
        // SAFETY: any symbol can be taken as an address.
        unsafe { self.function(name) }
    }

    pub fn exports(self, name: &str) -> bool {
        self.address(name).is_some()
    }

    /// The file that the entry point `name` came from.
    pub fn path_of(self, name: &str) -> Option<String> {
        crate::system::file_at(self.address(name)?)
    }
}

/// The loader's message without its folders, which may hold a user's name.
fn loader_reason(message: &str) -> String {
    let parts = message.split(": ").map(|part| part.rsplit(['/', '\\']).next().unwrap_or(part));
    parts.collect::<Vec<_>>().join(": ")
}

/// Declares a struct of entry points that return a status code, each looked up once. Its method of
/// the same name makes the call.
macro_rules! entry_points {
    ($table:ident { $(fn $name:ident($($argument:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: Option<unsafe extern "system" fn($($type),*) -> std::ffi::c_int>,)*
        }

        #[allow(non_snake_case)]
        impl $table {
            fn find(library: $crate::driver::Library) -> Self {
                // SAFETY: each type is the one that NVIDIA's header gives to that name.
                unsafe { Self { $($name: library.function(stringify!($name)),)* } }
            }

            $(#[allow(clippy::too_many_arguments)] // The driver chose them.
            unsafe fn $name(&self, $($argument: $type),*) -> $crate::driver::library::Status {
                // SAFETY: the caller vouches for the arguments.
                let code = self.$name.map(|call| unsafe { call($($argument),*) });
                $crate::driver::library::Status::of(stringify!($name), code)
            })*
        }
    };
}

/// How a call went.
#[must_use]
pub struct Status {
    pub call: &'static str,
    pub failure: Option<CallFailure>,
}

impl Status {
    /// From a status code, or from `None` if the library lacks the call.
    pub fn of(call: &'static str, code: Option<c_int>) -> Self {
        let failure = match code {
            Some(0) => None,
            Some(code) => Some(CallFailure::Code(code)),
            None => Some(CallFailure::NoEntryPoint),
        };
        Self { call, failure }
    }

    pub fn check(self) -> Result<()> {
        self.failure.map_or(Ok(()), |failure| Err(DriverError::new(self.call, failure)))
    }

    /// Tries an older version of the call if the library lacks this one.
    pub fn or_older(self, older: impl FnOnce() -> Self) -> Self {
        if self.failure == Some(CallFailure::NoEntryPoint) { older() } else { self }
    }

    fn with_output<T: Plain>(mut self, output: T) -> Self {
        if self.failure.is_none() && output == T::UNWRITTEN {
            self.failure = Some(CallFailure::Unwritten);
        }
        self
    }
}

/// An output type for which any bytes are a value.
pub trait Plain: Copy + PartialEq {
    /// What an output holds before the call. No driver gives this pattern as an answer.
    const UNWRITTEN: Self = {
        let mut value = MaybeUninit::<Self>::uninit();
        // SAFETY: every byte is written, and the implementors are integers and arrays of them.
        unsafe {
            value.as_mut_ptr().write_bytes(0xA5, 1);
            value.assume_init()
        }
    };
}

impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for isize {}
impl Plain for usize {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

/// The value that `call` writes through its pointer.
pub fn output<T: Plain>(call: impl FnOnce(*mut T) -> Status) -> Result<T> {
    let mut value = T::UNWRITTEN;
    call(&raw mut value).with_output(value).check()?;
    Ok(value)
}

/// The values that `call` writes through its two pointers.
pub fn outputs<A: Plain, B: Plain>(call: impl FnOnce(*mut A, *mut B) -> Status) -> Result<(A, B)> {
    let mut second = B::UNWRITTEN;
    let first = output(|first| call(first, &raw mut second).with_output(second))?;
    Ok((first, second))
}

/// The C string that `call` writes to a buffer of `N` bytes.
pub fn text<const N: usize>(call: impl FnOnce(*mut [u8; N]) -> Status) -> Result<String> {
    let buffer = output(call)?;
    let bytes = CStr::from_bytes_until_nul(&buffer).map_or(&buffer[..], CStr::to_bytes);
    Ok(String::from_utf8_lossy(bytes).into_owned())
}
