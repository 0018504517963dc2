//! Real GPU suites, and examples to copy.
