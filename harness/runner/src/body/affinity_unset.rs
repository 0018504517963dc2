//! Outside Linux, the system alone chooses a body's processor.

use std::io;

#[derive(Clone, Copy)]
pub(super) enum Waiter {}

impl Waiter {
    pub fn hold() -> Option<Self> {
        None
    }

    pub fn release(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn tie_here(&self) -> io::Result<()> {
        match *self {}
    }
}
