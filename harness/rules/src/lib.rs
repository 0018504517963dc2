//! The rules of gpugate: markers, plans, verdicts and records.
