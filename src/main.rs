//! The `requeue-sim` command.

fn main() -> std::process::ExitCode {
    requeue_sim::main()
}
