//! What each command does, and what it says afterwards.

use std::path::Path;

use serde_json::json;

use super::args::{self, Command, RunArgs, Sampler, SlurmArgs, StageArgs, SweepArgs};
use super::terminal::{Output, aligned};
use crate::error::{Error, Result};
use crate::report::{self, Block, Page};
use crate::study::slurm::{Job, Submission};
use crate::study::sweep::Plan;
use crate::study::{self, Outcome, Study, Work};

const OF_A_COMPARISON: &str = "report.html, plots/, tables/, summary.json and solutions.csv";

pub fn run(command: Command, work: Work) -> Result<Output> {
    match command {
        Command::Study { run, slurm } => {
            let study = announced(Study::open(&run.run, &run.settings.changes()?, work)?, work);
            if slurm.slurm.is_none() {
                return Ok(compared(&study.complete()?, &run.run));
            }
            study.check_comparable()?;
            study.run.save()?;
            submit(&run.run, &Job::of_a_study(), &slurm, work)
        }
        Command::Train(args) => train(&args, work),
        Command::Llc { stage, calibrate: true } => {
            let (calibration, page) = existing(&stage.run, work)?.calibrate()?;
            Ok(written(page, json!(calibration), &stage.run.run, "calibration.json, plots/calibration.png"))
        }
        Command::Llc { stage, .. } => {
            let study = existing(&stage.run, Work { shard: stage.shard, ..work })?;
            let solutions = study.solutions()?;
            study.llc(&solutions)?;
            staged(&study, &stage)
        }
        Command::Sample { stage, sampler } => sample(&stage, sampler, work),
        Command::Compare { run, strict } => {
            let study = existing(&run, work)?;
            Ok(compared(&study.compare(study.solutions()?, strict)?, &run.run))
        }
        Command::Report(run) => {
            let study = existing(&run, work)?;
            study.compare(study.solutions()?, false)?;
            let file = run.run.join("report.html").display().to_string();
            Ok(said(format!("Wrote {file}"), json!({ "report": file })))
        }
        Command::Status(run) => {
            let stages = existing(&run, work)?.status()?;
            let lines: Vec<_> = stages
                .iter()
                .map(|status| vec![status.stage.clone(), status.state.to_owned(), status.detail.clone()])
                .collect();
            Ok(said(aligned(&lines), json!({ "stages": stages })))
        }
        Command::Lemma { run, members, length } => {
            let (tests, page) = existing(&run, work)?.test_lemma(members as usize, length as usize)?;
            Ok(written(page, json!(tests), &run.run, "lemma.json, plots/lemma.png"))
        }
        Command::Export { run, file, what } => {
            let count = Study::open_existing(&run, &[], work)?.export(&file, what)?;
            Ok(said(format!("Wrote {count} networks to {}", file.display()), json!({ "networks": count })))
        }
        Command::Import { run, files, settings } => {
            let mut study = announced(Study::open(&run, &settings.changes()?, work)?, work);
            let count = study.import(&files)?;
            work.note(&format!(
                "Imported {count} new networks. They have no diffusion exponent α, so only ξ = 1 applies."
            ));
            published(&study, &run)
        }
        Command::Merge { run, others } => {
            let study = Study::merge(&run, &others, work)?;
            Ok(Output { failure: study.solutions()?.require(|_| true).err(), ..published(&study, &run)? })
        }
        Command::Sweep(args) => sweep(&args, work),
        Command::Wells { dir, settings } => {
            let wells = study::wells::run(&dir, &settings, work)?;
            Ok(written(
                report::wells::brief(&wells, &settings),
                json!(wells),
                &dir,
                "report.html, plots/, tables/, summary.json and evolution.csv",
            ))
        }
        Command::Completions { shell } => {
            Ok(said(args::completions(shell), json!({ "script": args::completions(shell) })))
        }
    }
}

fn existing<'a>(args: &RunArgs, work: Work<'a>) -> Result<Study<'a>> {
    Study::open_existing(&args.run, &args.settings.changes()?, work)
}

fn announced<'a>(study: Study<'a>, work: Work) -> Study<'a> {
    work.note(&format!("Data: {}.", study.run.data.description));
    study
}

fn said(text: String, json: serde_json::Value) -> Output {
    Output { blocks: vec![Block::Code(text)], json, failure: None }
}

fn written(Page { mut blocks, .. }: Page, json: serde_json::Value, folder: &Path, files: &str) -> Output {
    blocks.push(Block::Code(format!("Wrote to {}: {files}", folder.display())));
    Output { blocks, json, failure: None }
}

fn compared(Outcome { summary, comparison }: &Outcome, folder: &Path) -> Output {
    let page = report::study::brief(summary, comparison.as_ref().map(|comparison| &comparison.findings));
    written(page, summary.to_json(comparison.as_ref()), folder, OF_A_COMPARISON)
}

fn published(study: &Study, folder: &Path) -> Result<Output> {
    let Outcome { summary, comparison } = study.publish(study.solutions()?)?;
    Ok(written(
        report::study::brief(&summary, None),
        summary.to_json(comparison.as_ref()),
        folder,
        "summary.json and solutions.csv",
    ))
}

/// A shard leaves the tables alone, since the others may still be at work.
fn staged(study: &Study, args: &StageArgs) -> Result<Output> {
    args.shard.map_or_else(|| published(study, &args.run.run), |shard| Ok(shard_done(shard)))
}

fn shard_done(shard: study::Shard) -> Output {
    let name = format!("{}/{}", shard.index, shard.count);
    said(
        format!("Shard {name} is done. When all are, the same command without --shard writes the tables."),
        json!({ "shard": name }),
    )
}

fn train(args: &StageArgs, work: Work) -> Result<Output> {
    let study =
        announced(Study::open(&args.run.run, &args.run.settings.changes()?, Work { shard: args.shard, ..work })?, work);
    let solutions = study.train()?;
    let failure = study.require_solutions(&solutions, |_| false).err();
    drop(solutions);
    Ok(Output { failure, ..staged(&study, args)? })
}

fn sample(args: &StageArgs, only: Option<Sampler>, work: Work) -> Result<Output> {
    let study =
        announced(Study::open(&args.run.run, &args.run.settings.changes()?, Work { shard: args.shard, ..work })?, work);
    if only != Some(Sampler::Smc) {
        study.sgld(&study.solutions()?)?;
    }
    if only != Some(Sampler::Sgld) {
        study.smc()?;
    }
    staged(&study, args)
}

fn sweep(args: &SweepArgs, work: Work) -> Result<Output> {
    let plan = Plan::new(&args.dir, &args.settings.changes()?, &args.grid)?;
    if args.slurm.slurm.is_some() {
        plan.save()?;
        return submit(&args.dir, &Job::of_a_sweep(plan.arguments()), &args.slurm, work);
    }
    let sweep = plan.run(Work { shard: args.shard, ..work }, args.gather)?;
    let failed: Vec<String> =
        sweep.cells.iter().filter_map(|cell| Some(format!("\n  {}: {}", cell.name, cell.error.as_ref()?))).collect();
    let failure = (!failed.is_empty())
        .then(|| Error::Failed(format!("{} of {} cells failed:{}", failed.len(), sweep.cells.len(), failed.concat())));
    if let Some(shard) = args.shard {
        return Ok(Output { failure, ..shard_done(shard) });
    }
    plan.publish(&sweep, work)?;
    Ok(Output {
        failure,
        ..written(report::sweep::brief(&sweep), json!(sweep), &args.dir, "report.html, sweep.csv, plots/ and cells/")
    })
}

fn submit(folder: &Path, jobs: &[Job], args: &SlurmArgs, work: Work) -> Result<Output> {
    let submission = Submission::new(folder, jobs, args.slurm.unwrap_or(1), work.engine, &args.sbatch)?;
    if args.print_scripts {
        let script = submission.script()?;
        return Ok(said(script.clone(), json!({ "script": script })));
    }
    let ids = submission.submit()?;
    let text = format!(
        "Submitted jobs {}. Their logs go to {}; submit again to redo whatever fails.",
        ids.join(", "),
        folder.join("logs").display()
    );
    Ok(said(text, json!({ "jobs": ids })))
}
