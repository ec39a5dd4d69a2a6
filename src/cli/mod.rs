//! The command line: parse, set up, run, print.

mod args;
mod commands;
mod progress;
mod terminal;
mod values;

use std::process::ExitCode;

use clap::Parser;
use moonbayes_core::error::{Error, Result};

use crate::pipeline::Work;
use args::Cli;
use progress::Progress;

/// The `moonbayes` command.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::tell(&format!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        }
    }
}

fn run(Cli { command, how }: Cli) -> Result<()> {
    moonbayes_core::engine::instruction_set()?;
    let threads = rayon::ThreadPoolBuilder::new().num_threads(how.threads.map_or(0, usize::from));
    threads
        .build_global()
        .map_err(|error| Error::Failed(format!("cannot start threads ({error}); lower --threads")))?;
    // Every file is written whole or not at all, so there is nothing to finish first.
    let interrupted = || {
        terminal::tell(
            "\nInterrupted. Finished batches of seeds and the sampler's last checkpoint are kept; run the same command again to resume.",
        );
        // A shell goes on with a loop unless the command has died by the signal itself.
        let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
        std::process::exit(130);
    };
    ctrlc::set_handler(interrupted).map_err(|error| Error::Failed(error.to_string()))?;
    // The Python package holds standard input open for as long as it lives, so that the command ends with it.
    if std::env::var_os("MOONBAYES_WATCH_STDIN").is_some() {
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            interrupted();
        });
    }

    let progress = Progress::new(how.quiet);
    let wait = std::time::Duration::from_secs(how.wait.unwrap_or(0));
    let work = Work {
        command: command.for_advice(),
        engine: how.engine.into(),
        shard: None,
        wait,
        progress: &|event| progress.show(event),
    };
    let changed_run = command.changed_run();
    let mut output = progress.watch(|| {
        let output = commands::run(command, &how, work)?;
        changed_run.iter().for_each(|run| crate::pipeline::sweep::renew_around(run, work));
        Ok::<_, Error>(output)
    })?;
    progress.finish(&mut output);
    terminal::print(&output, how.json)?;
    output.failure.map_or(Ok(()), Err)
}
