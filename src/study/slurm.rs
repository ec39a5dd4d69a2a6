//! Hands a study's stages to Slurm as job arrays, each after the one before.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::engine::EngineKind;
use crate::error::{Error, Result, input, require};
use crate::text::name_of;

/// Slurm's own default, for scripts that are printed where there is no Slurm to ask.
const DEFAULT_MAX_ARRAY_SIZE: u64 = 1001;

/// A command that runs once, or as one task for each shard.
pub struct Job {
    command: &'static str,
    flags: Vec<String>,
    sharded: bool,
}

impl Job {
    pub fn of_a_study() -> Vec<Self> {
        let arrays = ["train", "llc", "sample"].map(|command| Self { command, flags: Vec::new(), sharded: true });
        arrays
            .into_iter()
            .chain([Self { command: "compare", flags: vec!["--strict".to_owned()], sharded: false }])
            .collect()
    }

    pub fn of_a_sweep(grid: Vec<String>) -> Vec<Self> {
        let gather = Self { command: "sweep", flags: [&grid[..], &["--gather".to_owned()]].concat(), sharded: false };
        vec![Self { command: "sweep", flags: grid, sharded: true }, gather]
    }
}

pub struct Submission {
    folder: PathBuf,
    /// For each job, the arguments of one or more calls of `sbatch`, less the dependency.
    calls: Vec<Vec<Vec<String>>>,
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|error| input!("cannot write a job's command line: {error}"))
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| input!("{} is not valid UTF-8, so it cannot go into a job script", path.display()))
}

/// The most tasks in one array, from the text of `scontrol show config`.
fn array_limit(config: &str) -> u64 {
    let value = |name: &str| {
        let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
        rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let size = value("MaxArraySize").unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
    size.min(value("max_array_tasks").unwrap_or(size))
}

impl Submission {
    /// `options` are the user's own for `sbatch`.
    pub fn new(folder: &Path, jobs: &[Job], shards: u64, engine: EngineKind, options: &[String]) -> Result<Self> {
        let config =
            Command::new("scontrol").args(["show", "config"]).output().map(|output| output.stdout).unwrap_or_default();
        let program = std::env::current_exe().map_err(Error::at(Path::new("the running program")))?;
        let folder = std::path::absolute(folder).map_err(Error::at(folder))?;
        Self::plan(&program, folder, jobs, [shards, array_limit(&String::from_utf8_lossy(&config))], engine, options)
    }

    fn plan(
        program: &Path,
        folder: PathBuf,
        jobs: &[Job],
        [shards, limit]: [u64; 2],
        engine: EngineKind,
        options: &[String],
    ) -> Result<Self> {
        require!(
            limit > 0,
            "this cluster has job arrays turned off (MaxArraySize = 0); submit `--shard I/N` jobs by hand"
        );
        // Slurm reads a log's whole path as a pattern, the working folder too. A % can be doubled; a \ has no escape.
        let logs = as_text(&folder.join("logs"))?.replace('%', "%%");
        require!(
            !logs.contains('\\'),
            "Slurm cannot write logs under {}; choose a path with no backslash",
            folder.display()
        );
        let (engine, mut calls) = (name_of(engine), Vec::new());
        for job in jobs {
            let words = [as_text(program)?, job.command, as_text(&folder)?, "--engine", &engine];
            let line = format!(
                "exec {} --threads \"${{SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}}\"",
                quoted(words.into_iter().chain(job.flags.iter().map(String::as_str)))?
            );
            let call = |array: Option<(u64, u64)>| -> Result<Vec<String>> {
                let log =
                    format!("--output={logs}/{}-{}.log", job.command, if array.is_some() { "%A_%a" } else { "%j" });
                let mut arguments = vec![
                    format!("--job-name=moonbayes-{}", job.command),
                    format!("--chdir={}", as_text(&folder)?),
                    log,
                ];
                arguments.extend(options.iter().cloned());
                arguments.extend(array.map(|(_, tasks)| format!("--array=0-{}", tasks - 1)));
                let shard = array.map(|(first, _)| format!(" --shard \"$(({first} + SLURM_ARRAY_TASK_ID))/{shards}\""));
                arguments.extend(["--parsable".to_owned(), format!("--wrap={line}{}", shard.unwrap_or_default())]);
                Ok(arguments)
            };
            // Shards past the cluster's limit go into further arrays.
            let arrays =
                (0..shards).step_by(limit as usize).map(|first| call(Some((first, limit.min(shards - first)))));
            calls.push(if job.sharded { arrays.collect::<Result<_>>()? } else { vec![call(None)?] });
        }
        Ok(Self { folder, calls })
    }

    /// A shell script that does what [`Self::submit`] does.
    pub fn script(&self) -> Result<String> {
        let mut script = format!("#!/bin/sh\nset -e\nmkdir -p {}\n", quoted([as_text(&self.folder.join("logs"))?])?);
        for (stage, calls) in self.calls.iter().enumerate() {
            script += if stage == 0 { "\njobs=\n" } else { "\nbefore=$jobs jobs=\n" };
            for call in calls {
                let dependency = if stage == 0 { "" } else { " --dependency=afterany$before" };
                script += &format!(
                    "job=$(sbatch {}{dependency})\njobs=$jobs:${{job%%;*}}\n",
                    quoted(call.iter().map(String::as_str))?
                );
            }
        }
        Ok(script + "echo \"The last job is ${job%%;*}.\"\n")
    }

    /// Returns the jobs' ids. A stage waits with `afterany` and checks its own inputs, because with `afterok` it
    /// would wait for ever behind a cancelled task.
    pub fn submit(&self) -> Result<Vec<String>> {
        let logs = self.folder.join("logs");
        std::fs::create_dir_all(&logs).map_err(Error::at(&logs))?;
        let (mut ids, mut before) = (Vec::<String>::new(), 0..0);
        for calls in &self.calls {
            let dependency = (!before.is_empty()).then(|| format!("--dependency=afterany:{}", ids[before].join(":")));
            before = ids.len()..ids.len() + calls.len();
            for call in calls {
                let output = Command::new("sbatch").args(call).args(&dependency).output();
                let output = output.map_err(|error| {
                    Error::Failed(format!(
                        "cannot run sbatch ({error}); use a Slurm login node, or add --print-scripts"
                    ))
                })?;
                // `--parsable` answers `id` or `id;cluster`.
                let id = String::from_utf8_lossy(&output.stdout)
                    .lines()
                    .last()
                    .and_then(|line| line.split(';').next()?.trim().parse::<u64>().ok());
                let Some(id) = id.filter(|_| output.status.success()) else {
                    let queued = if ids.is_empty() {
                        String::new()
                    } else {
                        format!("; jobs {} are already queued", ids.join(" "))
                    };
                    return Err(Error::Failed(format!(
                        "sbatch refused a job: {}{queued}",
                        String::from_utf8_lossy(&output.stderr).trim()
                    )));
                };
                ids.push(id.to_string());
            }
        }
        Ok(ids)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_array_limit_is_the_lower_of_slurms_two() {
        assert_eq!(array_limit(""), 1001);
        assert_eq!(array_limit("MailProg = x\nMaxArraySize            = 40\n"), 40);
        assert_eq!(array_limit("MaxArraySize = 40\nSchedulerParameters = bf_continue,max_array_tasks=7,x"), 7);
    }
}
