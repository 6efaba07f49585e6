//! Records of what a real cluster did.
