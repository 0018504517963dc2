//! The ways in which one copy of a body ends.

use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use gpugate_rules::{Failure, Outcome};

use super::copies::Abandoned;
use super::panics;

/// What a test may return.
#[diagnostic::on_unimplemented(message = "a test returns `()`, an `ExitCode` or a `Result`")]
pub trait TestResult {
    /// The message of its failure, if it is one.
    fn into_result(self) -> Result<(), String>;
}

impl TestResult for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl TestResult for ExitCode {
    fn into_result(self) -> Result<(), String> {
        if self == Self::SUCCESS { Ok(()) } else { Err(format!("the test returned {self:?}")) }
    }
}

impl<T: TestResult, E: Debug> TestResult for Result<T, E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| format!("Error: {error:?}"))?.into_result()
    }
}

/// What a custom fact may return.
#[diagnostic::on_unimplemented(message = "a fact returns `bool` or `Result<bool, _>`")]
pub trait FactResult {
    /// The answer, or the message of its failure.
    fn into_answer(self) -> Result<bool, String>;
}

impl FactResult for bool {
    fn into_answer(self) -> Result<bool, String> {
        Ok(self)
    }
}

impl<E: Debug> FactResult for Result<bool, E> {
    fn into_answer(self) -> Result<bool, String> {
        self.map_err(|error| format!("Error: {error:?}"))
    }
}

struct Skip(String);

/// Unwinds without the panic hook, so that nothing is printed.
pub fn skip(reason: String) -> ! {
    panics::note_unwinding();
    panic::resume_unwind(Box::new(Skip(reason)))
}

/// Runs `body`. There is no outcome if it was ended because another copy had.
pub(super) fn observe(
    body: impl FnOnce() -> Result<(), String>,
    should_panic: Option<&str>,
) -> Option<Outcome> {
    let failed = |message: String| Some(Outcome::Failed(Failure::Fail, message));
    let payload = match (panic::catch_unwind(AssertUnwindSafe(body)), should_panic) {
        (Ok(Ok(())), None) => return Some(Outcome::Passed),
        (Ok(Ok(())), Some(_)) => return failed("the test did not panic, as it should".to_owned()),
        (Ok(Err(message)), _) => return failed(message),
        (Err(payload), _) => payload,
    };
    panics::note_unwinding();
    if payload.is::<Abandoned>() {
        return None;
    }
    if let Some(Skip(reason)) = payload.downcast_ref() {
        return Some(Outcome::Skipped(reason.clone()));
    }
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    let message = owned.or(payload.downcast_ref::<&str>().copied());
    let message = message.unwrap_or("a panic with no message");
    match should_panic {
        Some(expected) if message.contains(expected) => Some(Outcome::Passed),
        Some(expected) => failed(format!("{message}\nThe panic should have said {expected:?}")),
        None => failed(message.to_owned()),
    }
}
