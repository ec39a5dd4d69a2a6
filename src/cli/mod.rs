//! The command line: parse, set up, run, print.

mod args;
mod commands;
mod progress;
mod terminal;
mod values;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Error, Result};

use crate::pipeline::commands::sweep;
use crate::pipeline::{Context, Event};
use args::Cli;
use progress::Progress;

/// The `moonbayes` command.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_error(&error);
            ExitCode::from(if error.is_input() { 2 } else { 1 })
        }
    }
}

fn run(Cli { command, global }: Cli) -> Result<()> {
    moonbayes_core::engine::instruction_set()?;
    let threads = rayon::ThreadPoolBuilder::new().num_threads(global.threads.map_or(0, usize::from));
    threads
        .build_global()
        .map_err(|error| Error::Failed(format!("cannot start threads ({error}); lower --threads")))?;
    let progress = Arc::new(Progress::new(global.quiet));
    end_when_interrupted(&progress)?;

    let changed_run = command.changed_run();
    let is_shard = command.is_shard();
    let has_changed = AtomicBool::new(false);
    let show = |event: Event| progress.show(event);
    let wait = std::time::Duration::from_secs(global.wait.unwrap_or(0));
    let context =
        Context { command: command.for_advice(), engine: global.engine.into(), shard: None, wait, progress: &show };
    if context.engine == EngineKind::Candle && option_env!("MOONBAYES_SLOW_CANDLE").is_some() {
        context.note(
            "This build leaves candle unoptimized, and about a thousand times slower than `simd`. For a usable one, run \
             `cargo install --locked --path . --profile optimised` in the source's folder.",
        );
    }
    // The table of a sweep must not outlive the results of one of its runs, however this command ends.
    let watch = |event: Event| {
        let is_outdated = matches!(event, Event::Outdated(_));
        show(event);
        if is_outdated && let Some(run) = &changed_run {
            has_changed.store(true, Ordering::Relaxed);
            sweep::invalidate_parent_sweep(run, context);
        }
    };
    let outcome = progress.watch(|| {
        let mut outcome = commands::run(command, &global, Context { progress: &watch, ..context });
        match &mut outcome {
            Ok(output) => progress.finish(output),
            Err(_) => progress.finish_early(),
        }
        let is_due = !is_shard && (outcome.is_ok() || has_changed.load(Ordering::Relaxed));
        if is_due && let Some(run) = &changed_run {
            sweep::refresh_parent_sweep(run, context);
        }
        outcome
    });
    let output = outcome?;
    terminal::print(&output, global.json)?;
    output.failure.map_or(Ok(()), Err)
}

/// Every file is written whole or not at all, so there is nothing to finish first.
fn end_when_interrupted(progress: &Arc<Progress>) -> Result<()> {
    let progress = progress.clone();
    let interrupted = move || {
        terminal::print_stderr(
            "\nInterrupted. Finished batches of seeds and the sampler's last checkpoint are kept; run the same command again to resume.",
        );
        progress.finish_early();
        // A shell goes on with a loop unless the command has died by the signal itself.
        let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
        std::process::exit(130);
    };
    ctrlc::set_handler(interrupted.clone()).map_err(|error| Error::Failed(error.to_string()))?;
    // The Python package holds standard input open for as long as it lives, so that the command ends with it.
    if std::env::var_os("MOONBAYES_WATCH_STDIN").is_some() {
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            interrupted();
        });
    }
    Ok(())
}
