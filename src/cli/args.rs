//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};
use moonbayes_core::error::Result;
use moonbayes_input::chains::Axes;

use super::values::{Engine, WellsArgs};
use crate::pipeline::commands::export::Export;
use crate::pipeline::commands::figure::FigureRequest;
use crate::pipeline::commands::predict::Predict;
use crate::pipeline::commands::stage::Sampler;
use crate::pipeline::commands::trim::Trim;
use crate::pipeline::{MAX_SHARDS, Shard};
use crate::report::advice::SAMPLE;
use crate::settings::{Change, Settings};

/// The commands, by what a user wants to do.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Run the SGD study", &["study"]),
    ("Run it a step at a time", &["train", "llc", "sample", "compare", "report", "figure", "status"]),
    ("Look closer at SGD", &["sweep", "twins", "history", "lemma", "paths", "wells"]),
    ("Compare other inference methods with the posterior", &["judge", "scoreboard"]),
    ("Move networks and predictions in and out", &["import", "export", "predict"]),
    ("Manage runs and your shell", &["merge", "trim", "completions"]),
];

/// clap lists commands under one heading only.
fn grouped_help() -> String {
    let all = Command::augment_subcommands(clap::Command::new(""));
    let line = |name: &&str| {
        let about = all.find_subcommand(name).and_then(clap::Command::get_about).expect("a command with its help");
        format!("  {name:12} {about}\n")
    };
    let groups = GROUPS.map(|(heading, names)| format!("{heading}:\n{}\n", names.iter().map(line).collect::<String>()));
    format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}", groups.concat())
}

#[derive(Parser)]
#[command(name = "moonbayes", version, about, help_template = grouped_help())]
#[command(after_help = "Example: moonbayes study\n`moonbayes COMMAND --help` gives a command's own flags.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(Args)]
#[command(next_help_heading = "How the work is done")]
pub struct GlobalArgs {
    /// What computes losses and gradients
    #[arg(long, global = true, value_enum, default_value_t)]
    pub engine: Engine,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Show no progress or notes; results and warnings are still shown
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Seconds to wait for missing shards to appear, as NFS may need [default: 0, and 70 in Slurm jobs]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = value_parser!(u64).range(..=86_400))]
    pub wait: Option<u64>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train, cluster, estimate LLCs, compare KL with the posterior, and draw Fig. 3 and Fig. 4
    #[command(after_help = "Example: moonbayes study runs/wide --hidden 16,16 --seeds 1000")]
    Study {
        #[command(flatten)]
        run: RunArgs,
        #[command(flatten)]
        slurm: SlurmArgs,
        /// Print every table and warning
        #[arg(long)]
        full: bool,
    },
    /// Train a batch of seeds, adding to those already there
    #[command(after_help = "Example: moonbayes train runs/moons --seeds 500..1000")]
    Train(StageArgs),
    /// Estimate each trained network's local learning coefficient (LLC)
    #[command(after_help = "Example: moonbayes llc runs/moons --set llc.localization=100")]
    Llc {
        #[command(flatten)]
        stage: StageArgs,
        /// Instead, scan step and localization against HMC's estimates, and recommend settings
        #[arg(long, conflicts_with = "shard")]
        calibrate: bool,
    },
    /// Sample the posterior, and estimate the model's evidence
    #[command(after_help = "Example: moonbayes sample runs/moons --sampler smc --set smc.replicates=8")]
    Sample {
        #[command(flatten)]
        stage: StageArgs,
        /// Only this sampler [default: both]
        #[arg(long)]
        sampler: Option<Sampler>,
    },
    /// Retrain some seeds from the same initialization, to see how much it decides
    #[command(after_help = "Example: moonbayes twins runs/moons --set twins.seeds=500")]
    Twins(StageArgs),
    /// Follow the loss and the LLC over training: the paper's Fig. 2 and Table 1
    #[command(after_help = "Example: moonbayes history runs/moons --checkpoints 24")]
    History {
        #[command(flatten)]
        run: RunArgs,
        /// Epochs at which to measure, evenly spaced in their logarithm
        #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=1000))]
        checkpoints: u32,
        /// Seeds to follow in each cluster
        #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(1..=1000))]
        seeds_per_cluster: u32,
    },
    /// Compare the trained networks with the posterior, computing what that needs
    #[command(after_help = "Example: moonbayes compare runs/moons -k 4 --xi 0.5")]
    Compare {
        #[command(flatten)]
        run: RunArgs,
        /// Fail if a stage has not run, instead of computing it
        #[arg(long)]
        strict: bool,
        /// Print every table and warning
        #[arg(long)]
        full: bool,
    },
    /// Write report.html from what the run has, and sample nothing
    #[command(after_help = "Example: moonbayes report runs/moons")]
    Report(RunArgs),
    /// Draw Fig. 3, 4a or 4b for a paper, from one run or several, as PDF, SVG or PNG
    #[command(
        after_help = "Example: moonbayes figure fig4b runs/moons runs/fast -o fig4b.pdf --label 'rate 0.01' --label 'rate 0.03'"
    )]
    Figure(FigureRequest),
    /// Say which stages of a run are done, partial, stale or missing
    #[command(after_help = "Example: moonbayes status runs/moons")]
    Status(RunArgs),
    /// Test the paper's Lemma 3.3: does SGD sample exp(−L/D) near one solution?
    #[command(after_help = "Example: moonbayes lemma runs/moons --members 3")]
    Lemma {
        #[command(flatten)]
        run: RunArgs,
        /// Solutions to test in each cluster
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=1000))]
        members: u32,
        /// Epochs of SGD, and moves of HMC; the first half is left out
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(8..=1_000_000))]
        length: u32,
    },
    /// Compute the theory's odds between clusters: region by region, and along paths
    #[command(after_help = "Example: moonbayes paths runs/moons --pairs 40")]
    Paths {
        #[command(flatten)]
        run: RunArgs,
        /// Pairs of solutions from each two clusters
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
        pairs: u32,
    },
    /// Write a run's networks as safetensors, in the layout of PyTorch's nn.Sequential
    #[command(after_help = "Example: moonbayes export runs/moons draws.safetensors --what smc")]
    Export {
        /// The run's folder
        run: PathBuf,
        /// The file to write, ending in .safetensors; an earlier export there is replaced
        file: PathBuf,
        #[command(flatten)]
        export: Export,
    },
    /// Take networks trained in PyTorch as a run's solutions
    #[command(after_help = "Example: moonbayes import runs/mine nets/*.safetensors --data mine.csv")]
    Import {
        /// The run's folder
        run: PathBuf,
        /// Stacks of networks, single state dicts, or the folders of other runs
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The layers by name, from input to output, where the file does not settle their order
        #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
        layers: Vec<String>,
        /// Take each file for one Markov chain, in order, and keep its repeats
        #[arg(long)]
        chains: bool,
        /// How the draws lie: the order of two leading axes; or, along one, chains that take turns (draw,chain) or independent draws [default: found from their autocorrelation]
        #[arg(long, value_name = "ORDER")]
        axes: Option<Axes>,
        #[command(flatten)]
        settings: SettingArgs,
    },
    /// Score inference methods, and rank them by their distance from the posterior
    #[command(
        after_help = "Example: moonbayes judge runs/mine ensemble=a.safetensors,b.safetensors nuts=chains.safetensors --data mine.csv"
    )]
    Judge {
        /// The run's folder
        run: PathBuf,
        /// Run folders, or files of networks or of a tensor `predictions` at the rows of the run's test.csv, with an optional tensor `noise`. A bare file joins the method before it
        #[arg(value_name = "NAME=FILE[,FILE...]")]
        methods: Vec<String>,
        /// Take each file of this method for one Markov chain; may repeat
        #[arg(long, value_name = "NAME")]
        chains: Vec<String>,
        /// How the draws lie: the order of two leading axes; or, along one, chains that take turns (draw,chain) or independent draws [default: found from their autocorrelation]
        #[arg(long, value_name = "ORDER")]
        axes: Option<Axes>,
        /// This method's predictions are in the label's own units, and not standardized; may repeat
        #[arg(long, value_name = "NAME")]
        label_units: Vec<String>,
        /// Drop a method that the run remembers; may repeat
        #[arg(long, value_name = "NAME")]
        forget: Vec<String>,
        /// The layers by name, from input to output, where a file does not settle their order
        #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
        layers: Vec<String>,
        #[command(flatten)]
        settings: SettingArgs,
    },
    /// Average the methods' scores over several runs, which are splits of one table
    #[command(after_help = "Example: moonbayes scoreboard runs/table runs/split0 runs/split1 runs/split2")]
    Scoreboard {
        /// The folder to write
        out: PathBuf,
        /// Runs with the same model, each judged on another split
        #[arg(required = true)]
        runs: Vec<PathBuf>,
    },
    /// Write each row's prediction under SGD's ensemble and under the posterior
    #[command(after_help = "Example: moonbayes predict runs/moons points.csv predictions.csv")]
    Predict {
        /// The run's folder
        run: PathBuf,
        /// Points with the run's features
        table: PathBuf,
        /// The CSV to write; earlier predictions there are replaced
        out: PathBuf,
        #[command(flatten)]
        predict: Predict,
    },
    /// Bring in seeds that were trained in other folders
    #[command(after_help = "Example: moonbayes merge runs/all runs/laptop runs/server")]
    Merge {
        /// The folder to merge into, which may be new
        run: PathBuf,
        /// Runs with the same data, network and SGD settings
        #[arg(required = true)]
        others: Vec<PathBuf>,
    },
    /// Reduce a run to fewer seeds or epochs, or to the training that has finished
    #[command(after_help = "Example: moonbayes trim runs/moons --seeds 500 --epochs 200")]
    Trim {
        /// The run's folder
        run: PathBuf,
        #[command(flatten)]
        trim: Trim,
    },
    /// Repeat the study over a grid of settings, or rank models by their evidence
    #[command(after_help = "Example: moonbayes sweep runs/rates --grid sgd.lr=0.003,0.01,0.03 --grid sgd.batch=8,32")]
    Sweep(SweepArgs),
    /// Solve the Fokker–Planck equation on a one-dimensional landscape
    #[command(after_help = "Example: moonbayes wells runs/tilted --loss '(w^2-1)^2+0.2*w' --diffusion 0.3 --order 0.5")]
    Wells {
        /// The folder to write
        #[arg(default_value = "runs/wells")]
        dir: PathBuf,
        #[command(flatten)]
        settings: WellsArgs,
    },
    /// Print a shell's completion script
    #[command(
        after_help = "Example: moonbayes completions bash > ~/.local/share/bash-completion/completions/moonbayes"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The command's name, as advice writes it.
    pub fn for_advice(&self) -> &'static str {
        match self {
            Self::Study { .. } => "study",
            Self::Train(_) => "train",
            Self::Llc { .. } => "llc",
            Self::Sample { sampler: Some(Sampler::Smc), .. } => SAMPLE,
            Self::Sample { .. } => "sample",
            Self::Compare { .. } | Self::Report(_) => "compare",
            Self::Judge { .. } => "judge",
            _ => "",
        }
    }

    /// The run whose results this command may change.
    pub fn changed_run(&self) -> Option<PathBuf> {
        match self {
            Self::Study { run, .. } | Self::Compare { run, .. } | Self::Report(run) => Some(run.run.clone()),
            Self::Train(stage) | Self::Twins(stage) | Self::Llc { stage, .. } | Self::Sample { stage, .. } => {
                Some(stage.run.run.clone())
            }
            Self::Import { run, .. } | Self::Judge { run, .. } | Self::Merge { run, .. } | Self::Trim { run, .. } => {
                Some(run.clone())
            }
            _ => None,
        }
    }

    /// Whether this command does only a part of some work, beside others that may still be running.
    pub fn is_shard(&self) -> bool {
        matches!(self, Self::Train(stage) | Self::Twins(stage) | Self::Llc { stage, .. } | Self::Sample { stage, .. } if stage.shard.is_some())
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// The run's folder
    #[arg(default_value = "runs/moons")]
    pub run: PathBuf,
    #[command(flatten)]
    pub settings: SettingArgs,
}

#[derive(Args)]
pub struct StageArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Do only part I of N, counting from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct SweepArgs {
    /// The sweep's folder
    pub dir: PathBuf,
    /// A setting and its values; may repeat. Put lists in brackets: network.hidden=[8,8],[16,16]
    #[arg(long, required = true, value_name = "KEY=V1,V2")]
    pub grid: Vec<String>,
    /// Sample only each run's posterior, and rank the runs by their evidence
    #[arg(long, value_name = "STAGE", value_parser = ["smc"])]
    pub only: Option<String>,
    /// Do only part I of N of the runs, counting from 0
    #[arg(long, value_name = "I/N", conflicts_with = "slurm")]
    pub shard: Option<Shard>,
    /// Only collect what shards have computed, and name the runs that they left undone
    #[arg(long, conflicts_with_all = ["shard", "slurm"])]
    pub gather: bool,
    #[command(flatten)]
    pub settings: SettingArgs,
    #[command(flatten)]
    pub slurm: SlurmArgs,
}

#[derive(Args)]
pub struct SlurmArgs {
    /// Submit the work to Slurm as job arrays of N tasks
    #[arg(long, value_name = "N", help_heading = "Slurm", value_parser = value_parser!(u64).range(1..=MAX_SHARDS))]
    pub slurm: Option<u64>,
    /// An option for sbatch, such as --sbatch=--time=10; may repeat
    #[arg(long, value_name = "OPTION", help_heading = "Slurm", requires = "slurm", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
    /// Print a script that submits the jobs, and submit nothing
    #[arg(long, help_heading = "Slurm", requires = "slurm")]
    pub print_scripts: bool,
}

/// Each short flag, the setting that it stands for, its value's name and its help.
const SHORT: [(&str, &str, &str, &str); 9] = [
    ("seeds", "sgd.seeds", "N|A..B", "Seeds to add to the run; 500 means 0..500"),
    (
        "data",
        "data.source",
        "SOURCE",
        "A table, or moons, circles, spirals, xor, iris, iris3, wine, sine, linear or diabetes",
    ),
    ("hidden", "network.hidden", "W,W", "The hidden layers' widths, or none"),
    ("lr", "sgd.lr", "RATE", "The learning rate"),
    ("batch", "sgd.batch", "N", "Points in a batch"),
    ("epochs", "sgd.epochs", "N", "Epochs; more than the run has continues its training"),
    ("k", "cluster.k", "K", "The number of clusters"),
    ("xi", "tempering.xi", "XI", "The length scale ξ, or fit"),
    (
        "beta",
        "tempering.beta",
        "BETA",
        "The tempered posterior's β: matched to SGD's median loss, fit to its masses, or a number",
    ),
];

/// Written by hand so that the short flags, and their defaults in the help, come from one table.
pub struct SettingArgs {
    config: Option<String>,
    short: Vec<Change>,
    set: Vec<String>,
}

impl SettingArgs {
    pub fn changes(&self) -> Result<Vec<Change>> {
        let file = self.config.as_deref().map(Change::load).transpose()?.unwrap_or_default();
        let set = self.set.iter().map(|assignment| Change::parse(assignment));
        file.into_iter().map(Ok).chain(set).chain(self.short.iter().cloned().map(Ok)).collect()
    }
}

impl clap::FromArgMatches for SettingArgs {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            config: matches.get_one("config").cloned(),
            short: SHORT
                .iter()
                .filter_map(|(flag, key, ..)| Some(Change::typed(key, matches.get_one::<String>(flag)?)))
                .collect(),
            set: matches.get_many("set").into_iter().flatten().cloned().collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Args for SettingArgs {
    fn augment_args(command: clap::Command) -> clap::Command {
        let defaults = Settings::default().flat();
        let flag = |name: &'static str, value: &'static str, help: String| {
            let arg = clap::Arg::new(name).value_name(value).help(help).help_heading("Settings");
            if name == "k" { arg.short('k') } else { arg.long(name) }
        };
        let all: Vec<String> = defaults.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let set = "Change any setting; may repeat. The run's own config.toml comes first, then --config, then this, then the short flags";
        command
            .arg(
                flag(
                    "config",
                    "FILE",
                    "A settings file, or a preset: paper, quick, langevin, matched, mandt".to_owned(),
                )
                .value_hint(clap::ValueHint::FilePath),
            )
            .arg(
                flag("set", "KEY=VALUE", set.to_owned())
                    .long_help(format!("{set}\n\n[defaults: {}]", all.join(" ")))
                    .action(clap::ArgAction::Append),
            )
            .args(SHORT.map(|(name, key, value, help)| {
                flag(name, value, format!("{help} [default: {}]", defaults[key])).allow_hyphen_values(true)
            }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

pub fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "moonbayes", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        let command = Cli::command();
        let mut all: Vec<&str> = command.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            let words = shlex::split(help.strip_prefix("Example: ").unwrap().split(" > ").next().unwrap()).unwrap();
            assert!(words[1] == command.get_name() && Cli::try_parse_from(&words).is_ok(), "{help}");
        }
    }
}
