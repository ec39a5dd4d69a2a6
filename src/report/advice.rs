//! Commands that can be pasted and will not be refused.
//!
//! Each only ever asks for more of something, or for a new folder, so that following one never leads back.

use std::path::{Component, Path, PathBuf};

use moonbayes_core::advice::{Advice, shell_word};
use moonbayes_core::engine::EngineKind;
use moonbayes_core::sampler::SmcSettings;
use moonbayes_input::DataSettings;
use moonbayes_paper::analysis::classifier_test::Need;
use moonbayes_paper::dynamics::sgd::Optimizer;

use crate::settings::{Change, Settings};
use crate::text::name_of;

/// How much more of anything is advised: enough to halve an error.
pub const MORE: usize = 4;
/// For the cluster masses, no more seeds or replicates are advised once there are these many. They leave a total variation
/// uncertain by about 0.01.
pub const ENOUGH_SEEDS: usize = 8000;
const ENOUGH_REPLICATES: usize = 64;

/// The commands that advice may name in place of `study`, each with the starts of the settings that it acts on.
const ACTING_ON: [(&str, &[&str]); 6] = [
    ("train", &["data.", "network.", "sgd."]),
    ("llc", &["llc."]),
    ("sample", &["data.", "prior.", "likelihood.", "smc.", "sgld."]),
    (SAMPLE, &["data.", "prior.", "likelihood.", "smc."]),
    ("judge", &["prior.", "likelihood.", "smc."]),
    ("compare", &["prior.", "likelihood.", "smc.", "sgld.", "llc.", "cluster.", "tempering."]),
];
pub const SAMPLE: &str = "sample --sampler smc";

/// A command line that a POSIX shell reads back as these words.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("moonbayes {}", words.into_iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" "))
}

/// The flags for these `KEY=VALUE`s, for a page that may be sent on. It has no paths, so any tables come from the
/// `settings_file` beside it.
pub fn flags_without_paths(changes: Vec<String>, settings_file: &str) -> Vec<String> {
    let is_path =
        |change: &String| change.split_once('=').is_some_and(|(key, value)| DataSettings::is_path(key, value));
    let (paths, others): (Vec<String>, Vec<String>) = changes.into_iter().partition(is_path);
    let config = paths.first().map(|_| ["--config".to_owned(), settings_file.to_owned()]);
    config.into_iter().chain(others.into_iter().map(|change| ["--set".to_owned(), change])).flatten().collect()
}

/// What such a page says of the tables, if there are any.
pub fn tables_needed(settings: &Settings, settings_file: &str) -> Option<String> {
    let data = settings.data.without_folders();
    let names: Vec<String> = data.files().map(|file| format!("`{}`", file.display())).collect();
    (!names.is_empty()).then(|| {
        format!("It needs the table {} as it was, and is to be run in this page's folder, where `{settings_file}` says where that is.", names.join(" and "))
    })
}

/// The folder of the sweep that has this cell, with no `..` that could be left out.
pub fn sweep_of(cell: &Path) -> PathBuf {
    let mut path = PathBuf::from_iter(cell.components().filter(|part| *part != Component::CurDir));
    for _ in 0..2 {
        if path.file_name().is_some() {
            path.pop();
        } else {
            path.push("..");
        }
    }
    path
}

/// What has likely spoilt training.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Rate,
    LowRate,
    Epochs,
    InitScale,
    Temperature,
    WeightDecay,
    /// The networks were imported.
    Elsewhere,
}

impl Cause {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Rate => "Try a lower sgd.lr",
            Self::LowRate => "At this sgd.lr the weights hardly move, so raise the learning rate",
            Self::Epochs => "Training may be too short",
            Self::InitScale => "network.init_scale is far from 1, and is the likely cause",
            Self::Temperature => "At this sgd.temperature the noise drowns the gradient",
            Self::WeightDecay => "At this sgd.weight_decay the decay drowns the gradient",
            Self::Elsewhere => {
                "Check that the data, its scaling and network.activation are those that the networks were trained with"
            }
        }
    }
}

/// The run that advice is for.
#[derive(Clone)]
pub struct Advisor {
    /// The run's folder, as the user would type it.
    folder: String,
    /// The command that the user ran, which advice names if it would do the work.
    pub last_command: &'static str,
    pub settings: Settings,
    /// The posterior's nβ or, with a learned noise, the nβ at which noise explains all the targets' variance.
    pub nbeta: f64,
    /// How many seeds did not diverge.
    pub solutions: usize,
    pub imported: bool,
    pub judged: bool,
    /// Whether the run has attempted a posterior, and has no solutions.
    pub is_posterior_alone: bool,
    /// Whether the run's posterior fails a check, which more rounds would fix.
    pub fails_checks: bool,
    /// Whether its chains were given up, since longer ones were not helping.
    pub is_stalled: bool,
    /// If its targets cannot share one noise: the changes that leave only the first.
    pub one_target: Option<Vec<(&'static str, String)>>,
    /// The effort of its SMC's last round, and the nβ at which its ladder ends.
    pub effort: f64,
    pub coldest: f64,
    /// The least work in all, in core-minutes, that would give a posterior that passes its checks and meets the tolerance.
    pub work_needed: f64,
    /// The engine that must go on with it, unless that is the default one.
    pub engine: Option<EngineKind>,
    /// If it is a cell of a sweep: its name, and the settings that the sweep varies, which it cannot change.
    pub cell: Option<(String, Vec<String>)>,
    /// The factor by which the run's results may grow before they pass the limit.
    pub room: f64,
}

impl Advisor {
    /// The files in a folder call it `.`, so that they stay true wherever it is moved.
    pub fn new(settings: &Settings) -> Self {
        Self {
            folder: ".".to_owned(),
            last_command: "",
            settings: settings.clone(),
            nbeta: 0.0,
            solutions: 0,
            imported: false,
            judged: false,
            is_posterior_alone: false,
            fails_checks: false,
            is_stalled: false,
            one_target: None,
            effort: settings.smc.effort,
            coldest: 0.0,
            work_needed: 0.0,
            engine: None,
            cell: None,
            room: f64::INFINITY,
        }
    }

    /// This advisor as the run's own files use it. Those must not depend on the command that wrote them.
    pub fn inside(&self) -> Self {
        Self { last_command: "", ..self.at(".".as_ref()) }
    }

    /// This advisor with the run's folder named as it is from the directory where the command was given.
    pub fn at(&self, folder: &Path) -> Self {
        let folder = folder.components().as_path().to_string_lossy();
        Self { folder: format!("{}{folder}", if folder.starts_with('-') { "./" } else { "" }), ..self.clone() }
    }

    /// `command` may name a sampler, as [`SAMPLE`] does.
    pub fn command(&self, command: &str) -> Advice {
        self.in_folder(&self.folder, command)
    }

    /// Computes whatever the run lacks.
    pub fn completing(&self) -> Advice {
        let command = if self.last_command == "compare" { "compare" } else { "study" };
        self.command(if self.is_posterior_alone { SAMPLE } else { command })
    }

    /// The command that the user ran if it acts on all these changes, or else the one that makes all that the run has.
    fn command_for(&self, changes: &[(&str, String)]) -> &'static str {
        let acts = |command: &&str| {
            let starts = ACTING_ON.iter().filter(|(name, _)| name == command).flat_map(|(_, starts)| *starts);
            // A setting that is only unset needs no work.
            let mut set = changes.iter().enumerate().filter(|(index, (_, value))| *index == 0 || !value.is_empty());
            set.all(|(_, (key, _))| starts.clone().any(|start| key.starts_with(start))) && starts.count() > 0
        };
        let has_no_solutions =
            self.is_posterior_alone || ["judge", SAMPLE].contains(&self.last_command) && self.solutions == 0;
        let mut candidates = vec![self.last_command];
        if has_no_solutions {
            candidates.extend([if self.judged { "judge" } else { SAMPLE }, SAMPLE]);
        }
        candidates.into_iter().find(acts).unwrap_or("study")
    }

    fn in_folder(&self, folder: &str, command: &str) -> Advice {
        let advice = match command.split_once(" --sampler ") {
            Some((command, sampler)) => Advice::run(command, folder).with_option("sampler", sampler),
            None => Advice::run(command, folder),
        };
        match self.engine {
            Some(engine) => advice.with_option("engine", &name_of(engine)),
            None => advice,
        }
    }

    /// The command with these changes, unless the settings would then be out of range.
    fn changed(&self, command: Advice, changes: &[(&str, String)]) -> Option<Advice> {
        let mut settings = self.settings.clone();
        settings.apply(&changes.iter().map(|(key, value)| Change::new(key, value)).collect::<Vec<_>>()).ok()?;
        settings.validate().ok()?;
        Some(changes.iter().fold(command, |command, (key, value)| command.with_setting(key, value)))
    }

    pub fn with(&self, changes: &[(&str, String)]) -> Option<Advice> {
        if self.is_swept(changes) {
            return self.in_new_folder_with(changes);
        }
        self.changed(self.command(self.command_for(changes)), changes)
    }

    fn is_swept(&self, changes: &[(&str, String)]) -> bool {
        self.cell.iter().flat_map(|(_, keys)| keys).any(|swept| changes.iter().any(|(key, _)| key == swept))
    }

    /// A study with [`MORE`] times as much of what a setting counts.
    pub fn more(&self, key: &str, now: usize) -> Option<Advice> {
        if self.room >= MORE as f64 { self.with(&[(key, (MORE * now).to_string())]) } else { None }
    }

    /// A study with a tenth of this step.
    pub fn tenth(&self, key: &str, step: f64) -> Option<Advice> {
        self.with(&[(key, format!("{:.1e}", step / 10.0))])
    }

    /// A budget with room to spare for the work that is needed, unless the present one has it.
    fn larger_budget(&self) -> Vec<(&'static str, String)> {
        let budget = self.settings.smc.budget;
        let usual = SmcSettings::default().budget;
        let larger = (MORE as f64 * self.work_needed).ceil().max(usual);
        if 2.0 * self.work_needed > budget { vec![("smc.budget", larger.to_string())] } else { Vec::new() }
    }

    /// Carries on with a posterior that failed its checks or did not fit the budget, or starts again if that cannot help.
    pub fn sample_longer(&self) -> Option<Advice> {
        if let Some(changes) = &self.one_target {
            return self.in_new_folder_with(changes);
        }
        if self.is_stalled {
            let halved = self.settings.network.hidden.iter().map(|width| width.div_ceil(2).to_string());
            return self.in_new_folder("network.hidden", Vec::from_iter(halved).join(","));
        }
        let budget = self.larger_budget();
        let command = self.command_for(&[("smc.budget", String::new())]);
        if budget.is_empty() { Some(self.command(command)) } else { self.with(&budget) }
    }

    /// Carries on until the evidence is within the tolerance.
    pub fn narrower(&self) -> Option<Advice> {
        let smc = self.settings.smc;
        let tolerance = (!smc.states_tolerance()).then(|| ("smc.tolerance", smc.tolerance_in_force().to_string()));
        self.sampling(&Vec::from_iter(tolerance.into_iter().chain(self.larger_budget())))
    }

    /// The evidence of an earlier release again, by today's sampler.
    pub fn resampled_as_today(&self) -> Option<Advice> {
        let particles = SmcSettings::default().particles.to_string();
        self.sampling(&[("smc.particles", particles), ("smc.draws", "auto".to_owned())])
    }

    /// A command that raises SMC's effort, for a fault that the posterior's own checks have missed.
    pub fn more_effort(&self) -> Option<Advice> {
        self.with(&[("smc.effort", (MORE as f64 * self.effort).min(1000.0).to_string())])
    }

    /// A command that samples the posterior, and does nothing else.
    fn sampling(&self, changes: &[(&str, String)]) -> Option<Advice> {
        if self.is_swept(changes) {
            return self.in_new_folder_with(changes);
        }
        let command = if self.last_command == "sample" { "sample" } else { SAMPLE };
        self.changed(self.command(command), changes)
    }

    /// A command that extends the ladder to colder temperatures.
    pub fn colder(&self) -> Option<Advice> {
        self.as_cold_as(MORE as f64 * self.coldest.max(self.settings.smc.coldest.unwrap_or(self.nbeta)))
    }

    pub fn as_cold_as(&self, nbeta: f64) -> Option<Advice> {
        let changes = [vec![("smc.coldest", nbeta.ceil().to_string())], self.larger_budget()].concat();
        if self.room > 2.0 { self.with(&changes) } else { None }
    }

    pub fn more_replicates(&self) -> Option<Advice> {
        self.with(&[self.growing_replicates()?])
    }

    /// More seeds and more replicates, as far as both are possible, which halves an error wherever it comes from.
    pub fn more_seeds_and_replicates(&self) -> Option<Advice> {
        self.with(&Vec::from_iter(self.growing_seeds().into_iter().chain([self.growing_replicates()?])))
    }

    /// The change that gives [`MORE`] times the replicates, unless there are enough or they would not fit.
    fn growing_replicates(&self) -> Option<(&'static str, String)> {
        let smc = self.settings.smc;
        let more = MORE as f64;
        let fits = more * self.work_needed <= smc.budget && self.room >= more;
        (fits && smc.replicates < ENOUGH_REPLICATES).then(|| ("smc.replicates", (MORE * smc.replicates).to_string()))
    }

    /// The change that gives [`MORE`] times the seeds, unless there are enough or they would not fit.
    fn growing_seeds(&self) -> Option<(&'static str, String)> {
        let seeds = self.settings.sgd.seeds.len();
        if seeds < ENOUGH_SEEDS { self.adding_seeds(MORE * seeds) } else { None }
    }

    /// The command that would settle an undecided answer of the classifier two-sample test.
    pub fn remedy(&self, need: Need) -> Option<Advice> {
        let smc = self.settings.smc;
        let seeds = self.settings.sgd.seeds.len();
        match need {
            Need::Colder => self.colder(),
            Need::More { solutions, replicates } => {
                let mut changes = Vec::new();
                if solutions > self.solutions {
                    // Some of the new seeds may diverge, at the same rate as the existing ones.
                    changes.extend(self.adding_seeds((solutions * seeds).div_ceil(self.solutions)));
                }
                if replicates > smc.replicates && self.room * smc.replicates as f64 > replicates as f64 {
                    changes.push(("smc.replicates", replicates.to_string()));
                }
                if changes.is_empty() { None } else { self.with(&changes) }
            }
            Need::Ladder => self.sample_longer(),
            Need::PassingChecks if self.fails_checks || self.coldest == 0.0 => self.sample_longer(),
            Need::PassingChecks => self.more_effort(),
            Need::Mixing | Need::Nothing => None,
        }
    }

    /// The posterior with its noise learned.
    pub fn learning_noise(&self) -> Option<Advice> {
        self.with(&[("likelihood.noise", "learn".to_owned())])
    }

    /// A new folder with the data standardised, and without the settings that were in the old units.
    pub fn standardized(&self) -> Option<Advice> {
        let Settings { likelihood, smc, .. } = &self.settings;
        let stale = [("likelihood.noise", likelihood.noise.is_some()), ("smc.coldest", smc.coldest.is_some())];
        let stale = stale.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| (key, String::new()));
        self.in_new_folder_with(&[("data.standardize", "true".to_owned())].into_iter().chain(stale).collect::<Vec<_>>())
    }

    pub fn more_epochs(&self) -> Option<Advice> {
        if self.imported { None } else { self.more("sgd.epochs", self.settings.sgd.epochs) }
    }

    pub fn more_seeds(&self) -> Option<Advice> {
        self.with(&[self.growing_seeds()?])
    }

    /// The change that brings the number of seeds up to `total`, if that is possible.
    fn adding_seeds(&self, total: usize) -> Option<(&'static str, String)> {
        let seeds = &self.settings.sgd.seeds;
        let end = seeds.last()? + 1;
        let count = seeds.len();
        let added = if end == count as u64 {
            total.to_string()
        } else {
            format!("{end}..{}", end + total.checked_sub(count)? as u64)
        };
        let possible =
            !self.imported && total <= moonbayes_core::limits::SEEDS && total as f64 <= self.room * count as f64;
        possible.then_some(("sgd.seeds", added))
    }

    /// A command that repeats the study in a new folder beside this one, for a change that the solutions here rule out.
    pub fn in_new_folder(&self, key: &str, value: String) -> Option<Advice> {
        self.in_new_folder_with(&[(key, value)])
    }

    fn in_new_folder_with(&self, changes: &[(&str, String)]) -> Option<Advice> {
        let (key, value) = changes.first()?;
        let plain: String =
            value.chars().filter(|&letter| letter.is_alphanumeric() || ".-".contains(letter)).take(24).collect();
        let name = format!("{}-{plain}", key.rsplit('.').next()?);
        let folder = match &self.cell {
            // Beside the sweep's cells, and not among them.
            Some((cell, _)) => sweep_of(self.folder.as_ref()).join(format!("{cell}-{name}")).display().to_string(),
            None if self.folder == "." => format!("../{name}"),
            None => format!("{}-{name}", self.folder),
        };
        let command = match self.command_for(changes) {
            _ if self.imported => "import",
            // The new folder has no solutions or methods to work on.
            "llc" | "compare" => "study",
            "judge" => SAMPLE,
            command => command,
        };
        let mut advice =
            self.in_folder(&folder, command).with_option("config", &format!("{}/config.toml", self.folder));
        if self.imported {
            advice = advice.with_path(&self.folder);
        }
        self.changed(advice, changes)
    }

    /// The setting that is likeliest to have spoilt training: one that is far out of the ordinary, or else the `usual` one.
    pub fn likely_cause(&self, usual: Cause) -> Cause {
        let Settings { network, sgd, .. } = &self.settings;
        let suspects = [
            (self.imported, Cause::Elsewhere),
            (sgd.lr > 2.0, Cause::Rate),
            (!(0.02..5.0).contains(&network.init_scale), Cause::InitScale),
            (sgd.temperature >= 0.1, Cause::Temperature),
            (sgd.weight_decay >= 0.1, Cause::WeightDecay),
            (sgd.lr > 0.1, Cause::Rate),
            (usual == Cause::Epochs && sgd.lr < 0.1 * self.usual_rate(), Cause::LowRate),
        ];
        suspects.into_iter().find(|(is_unusual, _)| *is_unusual).map_or(usual, |(_, cause)| cause)
    }

    fn usual_rate(&self) -> f64 {
        if self.settings.sgd.optimizer == Optimizer::Adam { 0.001 } else { Settings::default().sgd.lr }
    }

    /// The study in a new folder, without what has spoilt training.
    pub fn retrained(&self, cause: Cause) -> Option<Advice> {
        self.safer_setting(cause).and_then(|(key, value)| self.in_new_folder(key, value))
    }

    /// The setting that has spoilt training, and a value that would not.
    pub fn safer_setting(&self, cause: Cause) -> Option<(&'static str, String)> {
        let sgd = &self.settings.sgd;
        let size = |value: f64| format!("{value:.0e}");
        match cause {
            Cause::Rate => Some(("sgd.lr", size((sgd.lr / 10.0).min(0.1)))),
            Cause::LowRate => Some(("sgd.lr", self.usual_rate().to_string())),
            Cause::InitScale => Some(("network.init_scale", "1".to_owned())),
            Cause::Temperature => Some(("sgd.temperature", size((1.0 / self.nbeta).min(0.01)))),
            Cause::WeightDecay => Some(("sgd.weight_decay", size((1.0 / self.nbeta).min(0.01)))),
            Cause::Epochs | Cause::Elsewhere => None,
        }
    }
}
