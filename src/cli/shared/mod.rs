//! What the subcommands share.
