//! Hands a study's stages to Slurm as job arrays, each after the one before.

use std::path::{Path, PathBuf};
use std::process::Command;

use moonbayes_core::error::{Error, Result, input, require};

use crate::pipeline::Context;
use crate::pipeline::stages::{self, Stage};
use crate::settings::Settings;
use crate::store::folder::Folder;
use crate::text::name_of;

/// Slurm's own default, for scripts that are printed where there is no Slurm to ask.
const DEFAULT_MAX_ARRAY_SIZE: u64 = 1001;

/// Unless told otherwise a job waits this long for its inputs: NFS caches a folder's listing for up to a minute.
const WAIT_SECONDS: u64 = 70;

/// Slurm sets this only for a job that asks for it. Any other job would inherit the value of the submitting shell.
const CPUS_PER_TASK: &str = "SLURM_CPUS_PER_TASK";

/// The start of a printed script. Its `note` reads sbatch's answer as [`job_id`] does.
const PREAMBLE: &str = r#"#!/bin/sh
set -e
queued= jobs=
trap '[ $? = 0 -o -z "$queued" ] || echo "To cancel the jobs already queued: scancel$queued" >&2' EXIT
note() {
    job=$(printf '%s\n' "$said" | sed -nE 's/^[[:space:]]*([0-9]+)(;[^[:space:]]*)?[[:space:]]*$/\1/p' | tail -n 1)
    [ -n "$job" ] || { printf 'sbatch gave no job id, so look in squeue for the job. It said: %s\n' "$said" >&2; exit 1; }
    jobs=$jobs:$job queued="$queued $job"
}
"#;

/// A command that runs once, or as one task for each shard.
pub struct SlurmJob {
    command: &'static str,
    flags: Vec<String>,
    sharded: bool,
}

impl SlurmJob {
    /// Each job carries the settings that are not on disk, so that nothing need be saved for it.
    pub fn for_study(settings: &Settings, saved: Option<&Settings>) -> Vec<Self> {
        let mut commands = stages::ALL.map(|stage| stage.verb()).to_vec();
        let flags = flags(settings, saved);
        commands.dedup();
        let compare =
            Self { command: "compare", flags: [&flags[..], &["--strict".to_owned()]].concat(), sharded: false };
        let sharded = |command| {
            let mut flags = flags.clone();
            // Without this, `llc` would do every seed.
            if command == Stage::Llc.verb() && settings.llc.seeds < settings.sgd.seeds.len() {
                flags.push(format!("--set=llc.seeds={}", settings.llc.seeds));
            }
            Self { command, flags, sharded: true }
        };
        commands.into_iter().map(sharded).chain([compare]).collect()
    }

    pub fn for_sweep(grid: Vec<String>, settings: &Settings, saved: Option<&Settings>) -> Vec<Self> {
        let flags = [grid, flags(settings, saved)].concat();
        let gather = Self { command: "sweep", flags: [&flags[..], &["--gather".to_owned()]].concat(), sharded: false };
        vec![Self { command: "sweep", flags, sharded: true }, gather]
    }
}

fn flags(settings: &Settings, saved: Option<&Settings>) -> Vec<String> {
    settings.changes_from(&saved.cloned().unwrap_or_default()).iter().map(|change| format!("--set={change}")).collect()
}

/// The user's own options for `sbatch`, less those that would undo ours.
#[derive(Debug, Default, PartialEq)]
struct Options {
    kept: Vec<String>,
    /// What followed the `%` of an `--array`: how many tasks may run at once. The array's range is ours.
    throttle: Option<u64>,
}

impl Options {
    fn read(given: &[String]) -> Result<Self> {
        let mut options = Self::default();
        let mut words = given.iter();
        // sbatch takes any beginning of a long option that is not ambiguous.
        let abbreviates = |word: &str, option: &str| word.len() >= 4 && option.starts_with(word);
        while let Some(word) = words.next() {
            let (name, value) = match word.split_once(['=', ' ']) {
                _ if word.starts_with("-a") => ("--array", Some(word[2..].trim()).filter(|value| !value.is_empty())),
                Some((name, value)) => (name, Some(value)),
                None => (word.as_str(), None),
            };
            if abbreviates(name, "--array") {
                let range = value.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
                let throttle = range.split_once('%').map(|(_, most)| most.parse()).transpose();
                options.throttle =
                    throttle.map_err(|_| input!("--sbatch={word}: write the most tasks at once as in --array=%4"))?;
            } else if !(name == "-Q" || abbreviates(name, "--quiet")) {
                options.kept.push(word.clone());
            }
        }
        Ok(options)
    }
}

pub struct Submission {
    logs: PathBuf,
    /// Rounds of jobs that may run together. A job is the arguments of a call of `sbatch`, less the dependency.
    calls: Vec<Vec<Vec<String>>>,
    /// Whether a round waits for all earlier rounds, so that cancelling one cannot make its neighbours overlap.
    throttled: bool,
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

/// `--parsable` answers with a line `id` or `id;cluster`, around which a site may print a banner.
fn job_id(answer: &str) -> Option<&str> {
    let words = answer.lines().map(str::trim).filter(|line| !line.contains(char::is_whitespace));
    words.filter_map(|word| word.split(';').next()).rfind(|id| !id.is_empty() && id.bytes().all(|b| b.is_ascii_digit()))
}

impl Submission {
    /// `options` are the user's own for `sbatch`.
    pub fn new(
        folder: &Folder,
        jobs: &[SlurmJob],
        shards: u64,
        context: Context,
        wait: Option<u64>,
        options: &[String],
    ) -> Result<Self> {
        let config =
            Command::new("scontrol").args(["show", "config"]).output().map(|output| output.stdout).unwrap_or_default();
        let limit = array_limit(&String::from_utf8_lossy(&config));
        let options = Options::read(options)?;
        let program = std::env::current_exe().map_err(Error::at(Path::new("the running program")))?;
        let absolute = |path: &Path| std::path::absolute(path).map_err(Error::at(path));
        let log_folder = absolute(&folder.logs())?;
        let folder = absolute(folder.path())?;
        require!(
            limit > 0,
            "this cluster has job arrays turned off (MaxArraySize = 0); submit `--shard I/N` jobs by hand"
        );
        // Slurm reads a log's whole path as a pattern, the working folder too. A % can be doubled; a \ has no escape.
        let logs = as_text(&log_folder)?.replace('%', "%%");
        require!(
            !logs.contains('\\'),
            "Slurm cannot write logs under {}; choose a path with no backslash",
            folder.display()
        );
        let engine = name_of(context.engine);
        let wait = wait.unwrap_or(WAIT_SECONDS).to_string();
        let mut calls = Vec::new();
        let throttle = options.throttle.map(|most| format!("%{most}")).unwrap_or_default();
        // Slurm throttles each array by itself, so only as many arrays may run together as stay within the limit.
        let most = options.throttle.filter(|&most| most > 0);
        let together = most.filter(|&most| most < shards).map_or(usize::MAX, |most| (most / limit).max(1) as usize);
        for job in jobs {
            let words = [as_text(&program)?, job.command, as_text(&folder)?, "--engine", &engine, "--wait", &wait];
            let line = format!(
                "exec {} --threads \"${{{CPUS_PER_TASK}:-$SLURM_CPUS_ON_NODE}}\"",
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
                arguments.extend(options.kept.iter().cloned());
                arguments.extend(array.map(|(_, tasks)| format!("--array=0-{}{throttle}", tasks - 1)));
                let shard = array.map(|(first, _)| format!(" --shard \"$(({first} + SLURM_ARRAY_TASK_ID))/{shards}\""));
                arguments.extend(["--parsable".to_owned(), format!("--wrap={line}{}", shard.unwrap_or_default())]);
                Ok(arguments)
            };
            // Shards past the cluster's limit go into further arrays.
            let arrays =
                (0..shards).step_by(limit as usize).map(|first| call(Some((first, limit.min(shards - first)))));
            let all = if job.sharded { arrays.collect::<Result<_>>()? } else { vec![call(None)?] };
            calls.extend(all.chunks(together).map(<[_]>::to_vec));
        }
        Ok(Self { logs: log_folder, calls, throttled: most.is_some() })
    }

    /// A shell script that does what [`Self::submit`] does.
    pub fn script(&self) -> Result<String> {
        let mut script = format!("{PREAMBLE}unset {CPUS_PER_TASK}\nmkdir -p {}\n", quoted([as_text(&self.logs)?])?);
        let next_round = if self.throttled { "\nbefore=$jobs\n" } else { "\nbefore=$jobs jobs=\n" };
        for (round, calls) in self.calls.iter().enumerate() {
            script += if round == 0 { "\n" } else { next_round };
            for call in calls {
                let dependency = if round == 0 { "" } else { " --dependency=afterany$before" };
                script += &format!("said=$(sbatch {}{dependency})\nnote\n", quoted(call.iter().map(String::as_str))?);
            }
        }
        Ok(script + "echo \"The last job is $job.\"\n")
    }

    /// Returns the jobs' ids. If none could be queued, no folder is left that was not there before.
    pub fn submit(&self) -> Result<Vec<String>> {
        let made: Vec<&Path> = self.logs.ancestors().take_while(|folder| !folder.exists()).collect();
        std::fs::create_dir_all(&self.logs).map_err(Error::at(&self.logs))?;
        let mut ids = Vec::new();
        match self.queue(&mut ids) {
            Ok(()) => Ok(ids),
            Err(cause) if ids.is_empty() => {
                made.into_iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
                Err(Error::Failed(cause))
            }
            Err(cause) => {
                Err(Error::Failed(format!("{cause}\nTo cancel the jobs already queued: scancel {}", ids.join(" "))))
            }
        }
    }

    /// A stage waits with `afterany` and checks its own inputs, because with `afterok` it would wait for ever behind
    /// a cancelled task.
    fn queue(&self, ids: &mut Vec<String>) -> Result<(), String> {
        let mut before = 0..0;
        for calls in &self.calls {
            let dependency = (!before.is_empty()).then(|| format!("--dependency=afterany:{}", ids[before].join(":")));
            before = if self.throttled { 0 } else { ids.len() }..ids.len() + calls.len();
            for call in calls {
                let output = Command::new("sbatch").args(call).args(&dependency).env_remove(CPUS_PER_TASK).output();
                let output = output.map_err(|error| {
                    format!("cannot run sbatch ({error}); use a Slurm login node, or add --print-scripts")
                })?;
                let [answer, complaint] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
                if !output.status.success() {
                    return Err(format!("sbatch refused a job: {}", complaint.trim()));
                }
                let no_id =
                    || format!("sbatch gave no job id, so look in squeue for the job. It said: {}", answer.trim());
                ids.push(job_id(&answer).ok_or_else(no_id)?.to_owned());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_gives_only_its_throttle_however_it_is_spelled_and_quiet_is_dropped() {
        for given in ["--array=0-7%4 --quiet", "-a0-7%4 -Q", "-a %4", "--array 0-7%4 --qui", "--arr=1,2%4"] {
            let words: Vec<String> = format!("--qos=low {given} --account=a").split(' ').map(str::to_owned).collect();
            let kept = ["--qos=low", "--account=a"].map(str::to_owned).to_vec();
            assert_eq!(Options::read(&words).unwrap(), Options { kept, throttle: Some(4) }, "{given}");
        }
    }

    #[test]
    fn the_array_limit_is_the_lower_of_slurms_two() {
        assert_eq!(array_limit(""), 1001);
        assert_eq!(array_limit("MailProg = x\nMaxArraySize            = 40\n"), 40);
        assert_eq!(array_limit("MaxArraySize = 40\nSchedulerParameters = bf_continue,max_array_tasks=7,x"), 7);
    }
}
