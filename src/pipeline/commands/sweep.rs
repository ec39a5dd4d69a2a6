//! One study for each cell of a grid of settings.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Error, Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::parallel;
use moonbayes_core::posterior::EvidenceGoal;
use moonbayes_input::DataSettings;

use super::compare;
use super::finish;
use crate::pipeline::Summarized;
use crate::pipeline::context::Context;
use crate::pipeline::open;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::sharing;
use crate::pipeline::stages::{self, Stage};
use crate::pipeline::write;
use crate::report;
use crate::report::sweep::cells::{CellResult, Sweep, SweepCell};
use crate::settings::{Change, Settings};
use crate::store::cache_key::{fingerprint, unstated_settings};
use crate::store::derived::{Derived, REPORT};
use crate::store::folder::{Folder, Purpose, resolved};
use crate::store::lock::{InUseLock, Lock};
use crate::store::{Cell, Contents, legacy};

const FILES: &str = "sweep";
const SEEDS: &str = "sgd.seeds";

/// A sweep that has been checked and not yet run.
pub struct Plan {
    pub folder: Folder,
    /// The settings that all cells start from, and those that were on disk.
    pub base: Settings,
    pub saved: Option<Settings>,
    /// Whether this command named the data outright.
    names_data: bool,
    /// Whether only the posteriors are asked for.
    only_smc: bool,
    keys: Vec<String>,
    /// Each cell's value for each key, the last key varying fastest.
    cells: Vec<Vec<String>>,
}

/// Splits at the commas that are outside brackets.
fn split_values(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let outside = |letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        letter == ',' && depth == 0
    };
    text.split(outside).collect()
}

/// Calls `update` with the plan of the sweep whose table has a row for the run at `path`, if there is one.
fn update_parent_sweep(path: &Path, context: Context, update: impl Fn(&Plan, Context) -> Result<()>) {
    let try_to = || -> Result<()> {
        let folder = Folder::open(path, Purpose::Run)?;
        let Some(cell) = Contents::read(&folder, &[])?.cell else { return Ok(()) };
        if !folder.is_cell() {
            return Ok(());
        }
        require!(!cell.grid.is_empty(), "an earlier release made it");
        let plan = Plan::unchecked(&resolved(&path.join("../..")), &[], &cell.grid, cell.only_smc)?;
        if plan.has_table()? { update(&plan, Context { progress: &|_| (), ..context }) } else { Ok(()) }
    };
    if let Err(cause) = try_to() {
        context.note(&format!("The table of this run's sweep is now out of date ({cause}); run the sweep again."));
    }
}

/// The results of the run at `path` have gone. If it belongs to a sweep, a page that says so takes the table's place.
pub fn invalidate_parent_sweep(path: &Path, context: Context) {
    update_parent_sweep(path, context, |plan, quiet| {
        let arguments: Vec<String> = plan.arguments().iter().map(|flag| plan.without_folders(flag)).collect();
        let files = write::render(&report::sweep::withdrawn(&arguments), &[], report::Layout::Report, quiet)?;
        plan.derived(&plan.folder.lock()?).replace(FILES, &plan.basis(), &files)
    });
}

/// If the run at `path` belongs to a sweep, gives that sweep's table what each of its runs holds now.
pub fn refresh_parent_sweep(path: &Path, context: Context) {
    update_parent_sweep(path, context, |plan, quiet| {
        let row = |index: usize| {
            let open_run = open::existing(&plan.path(&plan.cells[index]), &[], quiet);
            plan.row(index, open_run.and_then(|open_run| finish::with_cached_results(&open_run)))
        };
        context.timed("sweep", 1, |_| {
            plan.publish(&plan.sweep((0..plan.cells.len()).map(row).collect::<Result<_>>()?), quiet)
        })?;
        context.note("The table of this run's sweep is up to date too.");
        Ok(())
    });
}

impl Plan {
    /// Each of `grid` is `KEY=V1,V2,…`. Refuses what any cell would refuse, and writes nothing.
    pub fn new(path: &Path, changes: &[Change], grid: &[String], only_smc: bool, context: Context) -> Result<Self> {
        let mut plan = Self::unchecked(path, changes, grid, only_smc)?;
        plan.check_cells(context)?;
        Ok(plan)
    }

    /// Like [`Self::new`], but does not open or check the cells.
    fn unchecked(path: &Path, changes: &[Change], grid: &[String], only_smc: bool) -> Result<Self> {
        let folder = Folder::open(path, Purpose::Sweep)?;
        let saved = folder.settings()?;
        let names_data = changes.iter().any(|change| change.key == "data.source");
        let mut base = saved.clone().unwrap_or_default();
        base.apply(changes)?;
        base.data.anchor()?;
        let mut plan = Self { folder, base, saved, names_data, only_smc, keys: Vec::new(), cells: vec![Vec::new()] };
        for axis in grid {
            let (key, values) = axis.split_once('=').ok_or_else(|| input!("write --grid KEY=V1,V2, not `{axis}`"))?;
            let key = Change::new(key, "").key;
            let given = split_values(values);
            require!(!plan.keys.contains(&key), "--grid names {key} twice; give all its values in one");
            limits::within("the number of runs in a sweep", plan.cells.len() * given.len(), 1..=limits::SWEEP_CELLS)?;
            let mut values = Vec::new();
            for value in given {
                let mut settings = plan.base.clone();
                settings.apply(&[Change::parse(&format!("{key}={value}"))?])?;
                settings.data.anchor()?;
                // However a value was typed, it names one cell.
                let value = settings.flat().remove(&key).unwrap_or_default();
                if !values.contains(&value) {
                    values.push(value);
                }
            }
            plan.cells = plan
                .cells
                .iter()
                .flat_map(|cell| values.iter().map(|value| [&cell[..], std::slice::from_ref(value)].concat()))
                .collect();
            plan.keys.push(key);
        }
        Ok(plan)
    }

    /// Opens every cell. Unless the seeds are swept, all cells get the seeds that any has.
    fn check_cells(&mut self, context: Context) -> Result<()> {
        let mut seeds = self.base.sgd.seeds.clone();
        let mut tables = Vec::<(String, DataSettings, String)>::new();
        let mut guessed = None;
        let mut learns = false;
        for cell in &self.cells {
            let name = self.name(cell);
            let path = self.path(cell);
            let checked = self.open(cell, context).and_then(|open_run| {
                stages::check(&open_run, if self.only_smc { &[Stage::Smc] } else { &stages::ALL })
                    .map(|()| open_run.run)
            });
            let run = match checked {
                Err(error) if error.is_input() => return Err(error.within(format!("the run {name}"))),
                // Damage fails that cell alone, when its turn comes.
                Err(_) => continue,
                Ok(run) => run,
            };
            if run.has_guessed_noise {
                guessed = Some(name.clone());
            }
            learns |= run.problem.learns_noise() && run.settings.likelihood.noise.is_none();
            let fingerprint = run.data_fingerprint.clone();
            if let Some((first, ..)) =
                tables.iter().find(|(_, data, values)| *data == run.settings.data && *values != fingerprint)
            {
                return Err(input!(
                    "the runs {first} and {name} would have different data, since the table has changed; use a new folder"
                ));
            }
            tables.push((name.clone(), run.settings.data.clone(), fingerprint));
            match self.keys.iter().position(|key| key == SEEDS) {
                Some(axis) => require!(
                    run.settings.sgd.seeds == cell[axis].parse()?,
                    "the run {name} has gained other seeds; run `{}`",
                    Advice::run("trim", &path.to_string_lossy()).with_option("seeds", &cell[axis])
                ),
                None => seeds = seeds.union(&run.settings.sgd.seeds),
            }
        }
        if learns && let Some(name) = guessed {
            return Err(input!(
                advice: [Advice::set("likelihood.noise", "learn")];
                "the run {name} has the fixed noise that an earlier release chose, and new runs would learn theirs; add --set likelihood.noise=learn"
            ));
        }
        if seeds != self.base.sgd.seeds {
            context.note(&format!("Some runs already have more seeds, so every run gets {} ({seeds}).", seeds.len()));
            self.base.sgd.seeds = seeds;
            return self.check_cells(context);
        }
        Ok(())
    }

    /// Records the settings, and removes the files of any other sweep.
    pub fn commit(&self) -> Result<InUseLock> {
        let lock = self.folder.lock()?;
        let base = sharing::reconcile(&self.folder, &lock, self.saved.as_ref(), &self.base)?.settings;
        if base != self.base {
            return Err(sharing::in_use(&self.folder, "other seeds"));
        }
        self.derived(&lock).remove_if_stale(FILES, &self.basis())?;
        self.folder.save_settings(&base.to_toml())?;
        lock.enter()
    }

    fn basis(&self) -> String {
        fingerprint((self.base.to_toml() + &self.arguments().join(" ")).as_bytes())
    }

    /// Whether the folder has the files of this very sweep.
    fn has_table(&self) -> Result<bool> {
        let lock = self.folder.lock()?;
        let derived = self.derived(&lock);
        Ok(derived.has(FILES) && !derived.is_stale(FILES, &self.basis()))
    }

    fn derived<'a>(&self, lock: &'a Lock) -> Derived<'a> {
        Derived::read(lock, || vec![(FILES, legacy::group(&self.folder, FILES, String::new()))])
    }

    /// The flags that give this plan again, from any working folder.
    pub fn arguments(&self) -> Vec<String> {
        let grid = self.grid().into_iter().map(|axis| format!("--grid={axis}"));
        grid.chain(self.only_smc.then(|| "--only=smc".to_owned())).collect()
    }

    /// Each `KEY=V1,V2`.
    fn grid(&self) -> Vec<String> {
        let flag = |(axis, key): (usize, &String)| {
            let mut values: Vec<String> = Vec::new();
            for value in self.cells.iter().map(|cell| &cell[axis]) {
                let value =
                    if key == "network.hidden" && value != "none" || value.contains(',') && key.starts_with("prior.") {
                        format!("[{value}]")
                    } else {
                        value.clone()
                    };
                if !values.contains(&value) {
                    values.push(value);
                }
            }
            format!("{key}={}", values.join(","))
        };
        self.keys.iter().enumerate().map(flag).collect()
    }

    fn path(&self, cell: &[String]) -> PathBuf {
        self.folder.cell(&self.name(cell))
    }

    fn open<'a>(&self, cell: &[String], context: Context<'a>) -> Result<OpenRun<'a>> {
        let path = self.path(cell);
        let given = self.settings(cell)?;
        let folder = Folder::open(&path, Purpose::Run)?;
        let own = folder.settings()?;
        let before = Contents::read(&folder, &[])?.cell;
        let parsed = |changes: Vec<String>| {
            changes
                .iter()
                .filter_map(|change| change.split_once('='))
                .map(|(key, value)| Change::new(key, value))
                .collect::<Vec<_>>()
        };
        let mut earlier = unstated_settings();
        earlier.apply(&parsed(before.as_ref().map(|cell| cell.given.clone()).unwrap_or_default()))?;
        let now = given.flat();
        let earlier = earlier.flat();
        // A setting that a user changed in the cell stays, unless the sweep varies it or has a new value for it.
        let is_ours = |key: &String| before.is_none() || self.keys.contains(key) || now.get(key) != earlier.get(key);
        // Only what the cell does not have yet is a change, so that it goes on with its own copy of a table.
        let mut changes = parsed(given.changes_from(&own.unwrap_or_default()));
        changes.retain(|change| is_ours(&change.key));
        if self.names_data {
            changes.push(Change::new("data.source", &given.data.source));
        }
        changes.push(Change::new(SEEDS, &given.sgd.seeds.to_string()));
        let mut run = open::open(&path, &changes, context)?.run;
        let given = given.changes_from(&unstated_settings());
        run.contents.cell = Some(Cell {
            name: self.name(cell),
            keys: self.keys.clone(),
            given,
            grid: self.grid(),
            only_smc: self.only_smc,
        });
        let mut open_run = OpenRun::new(run, context);
        if self.only_smc {
            open_run.evidence_goal = EvidenceGoal::Narrow;
        }
        Ok(open_run)
    }

    /// What the sweep asks of a cell.
    fn settings(&self, cell: &[String]) -> Result<Settings> {
        let mut settings = self.base.clone();
        settings.apply(&self.keys.iter().zip(cell).map(|(key, value)| Change::new(key, value)).collect::<Vec<_>>())?;
        Ok(settings)
    }

    /// A cell's folder is named by its values; any that a file system might not take are replaced by a hash.
    fn name(&self, cell: &[String]) -> String {
        let name =
            self.keys.iter().zip(cell).map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("+");
        let safe = |letter: char| letter.is_ascii_alphanumeric() || "._=,+-".contains(letter);
        if name.len() <= 120 && name.chars().all(safe) {
            return name;
        }
        format!(
            "{}-{}",
            name.chars().take_while(|&letter| safe(letter)).take(100).collect::<String>(),
            fingerprint(name.as_bytes())
        )
    }

    /// Runs this shard's cells, carrying on past any that fails. With `gather_only`, no heavy stage is computed, so
    /// that a cell that some shard left undone is reported.
    pub fn run(&self, context: Context, gather_only: bool) -> Result<Sweep> {
        let paths: Vec<PathBuf> = self.cells.iter().map(|cell| self.path(cell)).collect();
        let open =
            |index: usize, context| self.open(&self.cells[index], context).map(|open_run| open_run.among(&paths));
        let own: Vec<usize> = (0..self.cells.len()).filter(|&index| context.takes(index as u64)).collect();
        if context.shard.is_some() {
            // Each shard first makes its part of the SMC replicates, so that the others find them instead of
            // repeating them. A failure here is met again, and recorded, below.
            for &index in &own {
                let _ = open(index, context).and_then(|open_run: OpenRun| stages::compute(&open_run, &[Stage::Smc]));
            }
        }
        let began = std::time::Instant::now();
        let announced = Mutex::new(None);
        let run_cell = |index: usize| {
            context.note(&format!("Run {} of {}: {}", index + 1, self.cells.len(), self.name(&self.cells[index])));
            let context = Context { shard: None, wait: context.wait.saturating_sub(began.elapsed()), ..context };
            let open_run = open(index, context).inspect(|open_run| {
                let data = &open_run.run.settings.data;
                let mut announced = announced.lock().expect("announcing does not panic");
                if data.file().is_some() && announced.replace(data.clone()).as_ref() != Some(data) {
                    open_run.announce();
                }
            });
            let outcome = open_run.and_then(|open_run| match (self.only_smc, gather_only) {
                (true, _) => compare::posterior_only(&open_run, gather_only),
                (false, true) => compare::report(&open_run, true),
                (false, false) => compare::complete(&open_run),
            });
            self.row(index, outcome)
        };
        let quiet = Context { progress: &|_| (), ..context };
        let room = |&index: &usize| open(index, quiet).map_or(f64::INFINITY, |open_run| stages::room(&open_run.run));
        let at_once = own.iter().map(room).fold(rayon::current_num_threads() as f64, f64::min);
        Ok(self.sweep(parallel::try_map_on_threads(&own, at_once as usize, run_cell)?))
    }

    fn sweep(&self, cells: Vec<SweepCell>) -> Sweep {
        Sweep { keys: self.keys.clone(), only_smc: self.only_smc, cells }
    }

    /// A cell's row of the table.
    fn row(&self, index: usize, outcome: Result<Summarized>) -> Result<SweepCell> {
        let values = self.cells[index].clone();
        let (result, error) = match outcome.and_then(Summarized::or_failure) {
            Ok(done) => (Some(CellResult::from_summary(&done.summary, &done.advisor, &self.settings(&values)?)), None),
            // A full disk would fail every cell alike.
            Err(error @ Error::Io { .. }) => return Err(error),
            Err(error) => (None, Some(error.to_string())),
        };
        let has_report = self.path(&values).join(REPORT).exists();
        Ok(SweepCell { index, name: self.name(&values), values, result, error, has_report })
    }

    /// Text for the sweep's files, which may be sent on or moved: a cell's path starts at their own folder, and a table has
    /// only its name.
    fn without_folders(&self, text: &str) -> String {
        let mut text = text.replace(&format!("{}/", self.folder.cell("").components().as_path().display()), "cells/");
        for name in self.cells.iter().map(|cell| format!("{}-", self.name(cell))) {
            text =
                text.replace(&*report::advice::sweep_of(&self.folder.cell("any")).join(&name).to_string_lossy(), &name);
        }
        let swept = self
            .cells
            .iter()
            .flat_map(|cell| self.keys.iter().zip(cell))
            .filter(|(key, value)| DataSettings::is_path(key, value));
        for table in self.base.data.files().chain(swept.map(|(_, value)| Path::new(value))) {
            text = text.replace(&*table.to_string_lossy(), &table.file_name().unwrap_or_default().to_string_lossy());
        }
        text
    }

    /// Writes sweep.csv, the figures and the report.
    pub fn publish(&self, sweep: &Sweep, context: Context) -> Result<()> {
        let mut sweep = sweep.clone();
        for cell in &mut sweep.cells {
            let results = cell.result.iter_mut().flat_map(|result| &mut result.next);
            cell.values
                .iter_mut()
                .chain(&mut cell.error)
                .chain(results)
                .for_each(|text| *text = self.without_folders(text));
        }
        let sweep = &sweep;
        let arguments: Vec<String> = self.arguments().iter().map(|flag| self.without_folders(flag)).collect();
        let mut files =
            write::render(&report::sweep::page(sweep, &self.base, &arguments), &[], report::Layout::Report, context)?;
        files.push(("sweep.csv".to_owned(), report::sweep::table(sweep).csv()));
        self.derived(&self.folder.lock()?).replace(FILES, &self.basis(), &files)
    }
}
