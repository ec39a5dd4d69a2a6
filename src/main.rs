//! The `moonbayes` command.

fn main() -> std::process::ExitCode {
    moonbayes::main()
}
