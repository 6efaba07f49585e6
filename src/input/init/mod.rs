//! Loose files as a scenario.
