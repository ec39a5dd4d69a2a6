//! What each command does, and what it says afterwards.

use std::path::Path;

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Error, Result, require};
use moonbayes_input::method::Entry;
use serde_json::json;

use super::args::{self, Command, GlobalArgs, RunArgs, SlurmArgs, SweepArgs};
use super::terminal::{Output, aligned, print};
use crate::pipeline::commands::slurm::{SlurmJob, Submission};
use crate::pipeline::commands::sources::Sources;
use crate::pipeline::commands::stage::{self, StageOutcome};
use crate::pipeline::commands::sweep::Plan;
use crate::pipeline::commands::{
    compare, export, figure, finish, history, import, judge, merge, predict, splits, status, supplements, trim, wells,
};
use crate::pipeline::stages::{self, Stage};
use crate::pipeline::{Context, OpenRun, Shard, Summarized, Supplement, gpu, open};
use crate::report::{self, Element, Page};
use crate::store::folder::{Folder, Purpose};
use crate::text::name_of;

const COMPARISON_FILES: &str = "report.html, plots/, tables/, summary.json and solutions.csv";

pub fn run(command: Command, global: &GlobalArgs, context: Context) -> Result<Output> {
    match command {
        Command::Study { run, slurm, full } => {
            refuse_slurm_with_a_gpu(&slurm, context)?;
            let open_run = open_to_sample(&run, context)?;
            if slurm.slurm.is_none() {
                let mut printed = 0;
                let done = compare::complete_answers_first(&open_run, |elements| {
                    // Whatever else is printed goes in its own order, and a closed pipe will show at the end.
                    if !full && !global.json && !open_run.run.contents.judged {
                        printed = elements.len();
                        let _ = print(&Output { elements, ..Output::default() }, false);
                    }
                })?;
                let mut output = comparison_output(done, &run.run, full);
                // The warnings stand first, and then the answers.
                output.elements.drain(1..1 + printed);
                return Ok(output);
            }
            stages::check(&open_run, &stages::ALL)?;
            let jobs = SlurmJob::for_study(&open_run.run.settings, open_run.run.saved.as_ref());
            submit(&open_run.run.folder, &jobs, &slurm, global, context, || open_run.commit())
        }
        Command::Train(args) => {
            let changes = args.run.settings.changes()?;
            let open_run = open::open(&args.run.run, &changes, Context { shard: args.shard, ..context })?;
            open_run.announce();
            Ok(stage_or_shard_output(stage::compute(open_run, &[Stage::Train])?, &args.run.run))
        }
        Command::Llc { stage: args, calibrate: true } => {
            let Supplement { json, page } = supplements::calibrate(&existing(&args.run, context)?)?;
            Ok(page_output(page, json, &args.run.run, "calibration.json, plots/calibration.png"))
        }
        Command::Llc { stage: args, .. } => {
            let open_run = existing(&args.run, Context { shard: args.shard, ..context })?;
            let changes = args.run.settings.changes()?;
            let states_seeds = changes.iter().any(|change| change.key == "llc.seeds" && change.is_typed());
            Ok(stage_or_shard_output(stage::llc(open_run, states_seeds)?, &args.run.run))
        }
        Command::Sample { stage: args, sampler } => {
            let open_run = open_to_sample(&args.run, Context { shard: args.shard, ..context })?;
            Ok(stage_or_shard_output(stage::sample(open_run, sampler)?, &args.run.run))
        }
        Command::Twins(args) => {
            let open_run = existing(&args.run, Context { shard: args.shard, ..context })?;
            Ok(stage_or_shard_output(stage::compute(open_run, &[Stage::Twins])?, &args.run.run))
        }
        Command::History { run, checkpoints, seeds_per_cluster } => {
            let Supplement { json, page } =
                history::history(&existing(&run, context)?, checkpoints as usize, seeds_per_cluster as usize)?;
            Ok(page_output(
                page,
                json,
                &run.run,
                "history.csv, history.json, tables/table1.* and plots/history.*, fig2a.* and fig2b.*",
            ))
        }
        Command::Compare { run, strict, full } => {
            let changes = gpu::with_defaults(&run.run, Purpose::Run, run.settings.changes()?, context)?;
            Ok(comparison_output(
                compare::compare(&open::existing(&run.run, &changes, context)?, strict)?,
                &run.run,
                full,
            ))
        }
        Command::Report(run) => {
            let outcome = compare::report(&existing(&run, context)?, false)?;
            let file = run.run.join("report.html").display().to_string();
            Ok(Output {
                failure: outcome.failure,
                is_reported: true,
                ..text_output(format!("Wrote {file}"), json!({ "report": file }))
            })
        }
        Command::Figure(request) => {
            let replaced = request.output.exists();
            let width = figure::figure(&request, context)?;
            let text = format!("Wrote {}, {width} inches wide{}", request.output.display(), replacing(replaced));
            Ok(text_output(text, json!({ "width": width, "replaced": replaced, "warnings": [] })))
        }
        Command::Status(run) => {
            let stages = status::status(&run.run, &run.settings.changes()?, context)?;
            let lines: Vec<_> = stages
                .iter()
                .map(|status| vec![status.stage.to_owned(), name_of(status.state), status.detail.clone()])
                .collect();
            Ok(text_output(aligned(&lines), json!({ "stages": stages })))
        }
        Command::Lemma { run, members, length } => {
            let Supplement { json, page } =
                supplements::test_lemma(&existing(&run, context)?, members as usize, length as usize)?;
            Ok(page_output(page, json, &run.run, "lemma.json, plots/lemma.png"))
        }
        Command::Paths { run, pairs } => {
            let Supplement { json, page } = supplements::paths(&existing(&run, context)?, pairs as usize)?;
            Ok(page_output(page, json, &run.run, "paths.json, plots/paths.png"))
        }
        Command::Export { run, file, export } => {
            let replaced = file.exists();
            let count = export::export(&open::existing(&run, &[], context)?, &file, &export)?;
            let text = format!("Wrote {count} networks to {}{}", file.display(), replacing(replaced));
            Ok(text_output(text, json!({ "networks": count, "replaced": replaced, "warnings": [] })))
        }
        Command::Import { run, files, layers, chains, axes, settings } => {
            let sources = Sources {
                files: &files,
                layers: &layers,
                axes,
                each_is_a_chain: chains,
                in_label_units: false,
                method: None,
            };
            let import::Imported { open_run, count, knows_activation } =
                import::import(&run, &sources, &settings.changes()?, context)?;
            open_run.announce();
            let outcome = finish::after_a_change(open_run)?;
            context.note(&report::imported(&outcome.summary, &outcome.advisor, count, knows_activation));
            Ok(stage_output(outcome, &run))
        }
        Command::Judge { run, methods, chains, axes, label_units, forget, layers, settings } => {
            let judging =
                judge::Judging { entries: Entry::parse(&methods, &chains, &label_units)?, forget, layers, axes };
            let changes = gpu::with_defaults(&run, Purpose::Run, settings.changes()?, context)?;
            let Summarized { summary, advisor, failure } = judge::judge(&run, &judging, &changes, context)?;
            let elements = report::terminal::judged(&summary, &advisor, &run);
            Ok(Output { elements, json: report::json(&summary, &advisor), failure, is_reported: true })
        }
        Command::Scoreboard { out, runs } => {
            let splits = splits::gather(&out, &runs, context)?;
            let files = "report.html, summary.json, plots/ and tables/, where scoreboard.tex is the table for a paper";
            Ok(page_output(report::splits::brief(&splits), report::splits::json(&splits), &out, files))
        }
        Command::Predict { run, table, out, predict } => {
            let replaced = out.exists();
            let rows = predict::predict(&open::existing(&run, &[], context)?, &table, &out, &predict)?;
            let text = format!("Wrote predictions for {rows} rows to {}{}", out.display(), replacing(replaced));
            Ok(text_output(text, json!({ "rows": rows, "replaced": replaced, "warnings": [] })))
        }
        Command::Merge { run, others } => {
            let open_run = merge::merge(&run, &others, context)?;
            let lacking = stages::read(&open_run)?.status(Stage::Train).require(|_| true).err();
            let output = stage_output(finish::after_a_change(open_run)?, &run);
            Ok(Output { failure: lacking.or(output.failure), ..output })
        }
        Command::Trim { run, trim } => {
            let mut open_run = open::existing(&run, &[], context)?;
            let count = trim::trim(&mut open_run, &trim)?;
            let sgd = &open_run.run.settings.sgd;
            let fate = if trim.delete {
                "deleted"
            } else {
                "hidden; asking for them again brings them back, and --delete frees their space"
            };
            context.note(&format!(
                "The run now has {} seeds and {} epochs. {count} stored solutions are {fate}.",
                sgd.seeds.len(),
                sgd.epochs
            ));
            Ok(stage_output(finish::after_a_change(open_run)?, &run))
        }
        Command::Sweep(args) => sweep(&args, global, context),
        Command::Wells { dir, settings } => {
            let settings = settings.into();
            let wells = wells::run(&dir, &settings, context)?;
            let files = "report.html, plots/, tables/, summary.json and evolution.csv";
            Ok(page_output(report::wells::brief(&wells, &settings), report::wells::json(&wells), &dir, files))
        }
        Command::Completions { shell } => {
            Ok(text_output(args::completions(shell), json!({ "script": args::completions(shell) })))
        }
    }
}

fn open_to_sample<'a>(args: &RunArgs, context: Context<'a>) -> Result<OpenRun<'a>> {
    let changes = gpu::with_defaults(&args.run, Purpose::Run, args.settings.changes()?, context)?;
    open::open(&args.run, &changes, context).inspect(OpenRun::announce)
}

fn existing<'a>(args: &RunArgs, context: Context<'a>) -> Result<OpenRun<'a>> {
    open::existing(&args.run, &args.settings.changes()?, context)
}

fn replacing(replaced: bool) -> &'static str {
    if replaced { ", replacing the file that was there" } else { "" }
}

fn text_output(text: String, json: serde_json::Value) -> Output {
    Output { elements: vec![Element::Code(text)], json, ..Output::default() }
}

fn page_output(page: Page, json: serde_json::Value, folder: &Path, files: &str) -> Output {
    let elements = page.elements.into_iter().chain([files_written_line(folder, files)]).collect();
    Output { elements, json, is_reported: true, failure: None }
}

fn files_written_line(folder: &Path, files: &str) -> Element {
    Element::Code(format!("Wrote to {}: {files}", folder.display()))
}

fn comparison_output(Summarized { summary, advisor, failure }: Summarized, folder: &Path, full: bool) -> Output {
    let elements = if full {
        report::terminal::full(&summary, &advisor)
            .into_iter()
            .chain([files_written_line(folder, COMPARISON_FILES)])
            .collect()
    } else {
        report::terminal::brief(&summary, &advisor, folder)
    };
    Output { elements, json: report::json(&summary, &advisor), failure, is_reported: true }
}

fn stage_output(Summarized { summary, advisor, failure }: Summarized, folder: &Path) -> Output {
    let elements = report::terminal::after_stage(&summary, &advisor)
        .into_iter()
        .chain([files_written_line(folder, "summary.json and solutions.csv")])
        .collect();
    Output { elements, json: report::json(&summary, &advisor), failure, is_reported: summary.analysis.is_some() }
}

fn stage_or_shard_output(outcome: StageOutcome, folder: &Path) -> Output {
    match outcome {
        StageOutcome::Whole(summarized) => stage_output(*summarized, folder),
        StageOutcome::Shard(shard, failure) => Output { failure, ..shard_done(shard) },
    }
}

fn shard_done(shard: Shard) -> Output {
    let name = format!("{}/{}", shard.index, shard.count);
    text_output(
        format!(
            "Shard {name} is done. When all are, the same command without --shard finishes the work and writes the tables."
        ),
        json!({ "shard": name }),
    )
}

fn sweep(args: &SweepArgs, global: &GlobalArgs, context: Context) -> Result<Output> {
    let context = Context { command: if args.only.is_some() { report::advice::SAMPLE } else { "study" }, ..context };
    refuse_slurm_with_a_gpu(&args.slurm, context)?;
    let changes = gpu::with_defaults(&args.dir, Purpose::Sweep, args.settings.changes()?, context)?;
    let plan = Plan::new(&args.dir, &changes, &args.grid, args.only.is_some(), context)?;
    if args.slurm.slurm.is_some() {
        let jobs = SlurmJob::for_sweep(plan.arguments(), &plan.base, plan.saved.as_ref());
        return submit(&plan.folder, &jobs, &args.slurm, global, context, || plan.commit().map(drop));
    }
    let _in_use_lock = plan.commit()?;
    let sweep = plan.run(Context { shard: args.shard, ..context }, args.gather)?;
    let failed: Vec<String> =
        sweep.cells.iter().filter_map(|cell| Some(format!("\n  {}: {}", cell.name, cell.error.as_ref()?))).collect();
    let failure = (!failed.is_empty())
        .then(|| Error::Failed(format!("{} of {} runs failed:{}", failed.len(), sweep.cells.len(), failed.concat())));
    if let Some(shard) = args.shard {
        return Ok(Output { failure, ..shard_done(shard) });
    }
    plan.publish(&sweep, context)?;
    Ok(Output {
        failure,
        ..page_output(
            report::sweep::brief(&sweep),
            sweep.json(),
            &args.dir,
            "report.html, sweep.csv, plots/ and cells/",
        )
    })
}

/// The device decides some settings, and the machine that submits cannot see it.
fn refuse_slurm_with_a_gpu(args: &SlurmArgs, context: Context) -> Result<()> {
    require!(
        args.slurm.is_none() || context.engine != EngineKind::Gpu,
        "--slurm shares work out over CPUs; for --engine gpu, leave it out and run the command under `srun --gpus=1`"
    );
    Ok(())
}

/// The settings are committed only once every job is queued.
fn submit(
    folder: &Folder,
    jobs: &[SlurmJob],
    args: &SlurmArgs,
    global: &GlobalArgs,
    context: Context,
    commit: impl FnOnce() -> Result<()>,
) -> Result<Output> {
    let submission = Submission::new(folder, jobs, args.slurm.unwrap_or(1), context, global.wait, &args.sbatch)?;
    if args.print_scripts {
        let script = submission.script()?;
        return Ok(text_output(script.clone(), json!({ "script": script })));
    }
    let ids = submission.submit()?;
    commit().map_err(|error| {
        Error::Failed(format!("{error}\nTo cancel the jobs already queued: scancel {}", ids.join(" ")))
    })?;
    let text = format!(
        "Submitted jobs {}. Their logs go to {}; submit again to redo whatever fails.",
        ids.join(", "),
        folder.logs().display()
    );
    Ok(Output { is_reported: true, ..text_output(text, json!({ "jobs": ids })) })
}
