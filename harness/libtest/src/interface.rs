//! The items that the code which rustc generates for a test binary uses.
#![allow(missing_docs, reason = "rustc chooses these names, and only its generated code uses them")]

pub use std::process::ExitCode;
use std::process::Termination;

#[doc(hidden)]
pub use TestFn::StaticTestFn;
#[doc(hidden)]
pub use TestName::StaticTestName;
use gpugate::__private::{PlainTest, PlainTests, main_with_plain_tests};

#[doc(hidden)]
pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

#[doc(hidden)]
pub struct TestDesc {
    pub name: TestName,
    pub ignore: bool,
    pub ignore_message: Option<&'static str>,
    pub source_file: &'static str,
    pub start_line: usize,
    pub start_col: usize,
    pub end_line: usize,
    pub end_col: usize,
    pub compile_fail: bool,
    pub no_run: bool,
    pub should_panic: ShouldPanic,
    pub test_type: TestType,
}

#[doc(hidden)]
pub enum TestName {
    StaticTestName(&'static str),
}

#[doc(hidden)]
pub enum TestFn {
    StaticTestFn(fn() -> Result<(), String>),
}

#[doc(hidden)]
pub enum ShouldPanic {
    No,
    Yes,
    YesWithMessage(&'static str),
}

#[doc(hidden)]
pub enum TestType {
    UnitTest,
    IntegrationTest,
    Unknown,
}

/// Each body is wrapped in this. `report` prints an error, and does not hand over its text.
#[doc(hidden)]
pub fn assert_test_result<T: Termination>(result: T) -> Result<(), String> {
    match result.report() {
        ExitCode::SUCCESS => Ok(()),
        code => Err(format!("the test returned {code:?}")),
    }
}

/// The `main` that rustc calls up to Rust 1.95 and a little beyond. It must exit by itself.
#[doc(hidden)]
pub fn test_main_static(tests: &[&'static TestDescAndFn]) {
    if test_main_env_args(tests) != ExitCode::SUCCESS {
        std::process::exit(101);
    }
}

/// The `main` that later compilers call.
#[doc(hidden)]
pub fn test_main_env_args(tests: &[&'static TestDescAndFn]) -> ExitCode {
    main_with_plain_tests(Box::new(Collected(tests.to_vec())))
}

// With `panic = "abort"`, a panic is a crash of the test's process, and is reported as that.
#[doc(hidden)]
pub use {
    test_main_env_args as test_main_env_args_abort, test_main_static as test_main_static_abort,
};

struct Collected(Vec<&'static TestDescAndFn>);

impl PlainTests for Collected {
    fn all(&self) -> Vec<PlainTest> {
        self.0.iter().map(|test| test.describe()).collect()
    }

    fn named(&self, name: &str) -> Option<PlainTest> {
        // rustc sorts the tests by name, though it does not promise to.
        let sorted = self.0.binary_search_by_key(&name, |test| test.name()).ok();
        let index = sorted.or_else(|| self.0.iter().position(|test| test.name() == name))?;
        Some(self.0[index].describe())
    }
}

impl TestDescAndFn {
    fn name(&self) -> &'static str {
        let StaticTestName(name) = self.desc.name;
        name
    }

    fn describe(&self) -> PlainTest {
        let (desc, StaticTestFn(body)) = (&self.desc, &self.testfn);
        PlainTest {
            name: self.name(),
            file: desc.source_file,
            line: desc.start_line,
            ignored: desc.ignore.then(|| desc.ignore_message.unwrap_or_default()),
            should_panic: match desc.should_panic {
                ShouldPanic::No => None,
                ShouldPanic::Yes => Some(""),
                ShouldPanic::YesWithMessage(expected) => Some(expected),
            },
            body: *body,
        }
    }
}
