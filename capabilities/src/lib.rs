//! What a GPU machine can do: the probe, its facts, and conditions on them.
