//! The JSON Schema of scenarios.
