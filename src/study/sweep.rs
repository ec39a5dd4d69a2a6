//! One study for each cell of a grid of settings.

use std::path::{Path, PathBuf};

use super::present::present;
use super::{Study, Work};
use crate::analysis::sweep::{Cell, Sweep};
use crate::error::{Error, Result, input, require};
use crate::limits;
use crate::report;
use crate::run::folder::Folder;
use crate::run::store::fingerprint;
use crate::settings::{Change, Settings};

/// The settings that all cells start from.
const BASE: &str = "sweep.toml";

/// A sweep that has been checked and not yet run.
pub struct Plan {
    pub folder: Folder,
    base: Settings,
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

impl Plan {
    /// Each of `grid` is `KEY=V1,V2,…`. Writes nothing.
    pub fn new(path: &Path, changes: &[Change], grid: &[String]) -> Result<Self> {
        let (folder, mut base) = (Folder::open(path, BASE)?, Settings::default());
        if folder.join(BASE).exists() {
            base.apply(&Change::read(&folder.join(BASE))?)?;
        }
        base.apply(changes)?;
        base.data.anchor()?;
        let mut plan = Self { folder, base, keys: Vec::new(), cells: vec![Vec::new()] };
        for axis in grid {
            let (key, values) = axis.split_once('=').ok_or_else(|| input!("write --grid KEY=V1,V2, not `{axis}`"))?;
            let (key, given) = (Change::new(key, "").key, split_values(values));
            require!(!plan.keys.contains(&key), "--grid names {key} twice; give all its values in one");
            limits::within("the number of sweep cells", plan.cells.len() * given.len(), 1..=limits::SWEEP_CELLS)?;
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
        for cell in &plan.cells {
            let mut settings = Settings::default();
            settings.apply(&plan.changes(cell))?;
            settings.validate()?;
        }
        Ok(plan)
    }

    pub fn save(&self) -> Result<()> {
        self.folder.write(BASE, self.base.to_toml())
    }

    /// The `--grid` flags that give this plan again, from any working folder.
    pub fn arguments(&self) -> Vec<String> {
        let flag = |(axis, key): (usize, &String)| {
            let mut values: Vec<String> = Vec::new();
            for value in self.cells.iter().map(|cell| &cell[axis]) {
                let value = if key == "network.hidden" { format!("[{value}]") } else { value.clone() };
                values.extend((!values.contains(&value)).then_some(value));
            }
            format!("--grid={key}={}", values.join(","))
        };
        self.keys.iter().enumerate().map(flag).collect()
    }

    fn changes(&self, cell: &[String]) -> Vec<Change> {
        let mut settings = self.base.flat();
        settings.extend(self.keys.iter().cloned().zip(cell.iter().cloned()));
        settings.iter().map(|(key, value)| Change::new(key, value)).collect()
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
    pub fn run(&self, work: Work, gather_only: bool) -> Result<Sweep> {
        self.save()?;
        let paths: Vec<PathBuf> =
            self.cells.iter().map(|cell| self.folder.join("cells").join(self.name(cell))).collect();
        let open = |index: usize, work| {
            Ok(Study { neighbours: &paths, ..Study::open(&paths[index], &self.changes(&self.cells[index]), work)? })
        };
        let own: Vec<usize> = (0..self.cells.len()).filter(|&index| work.takes(index as u64)).collect();
        if work.shard.is_some() {
            // Each shard first makes its part of the SMC replicates, so that the others find them instead of
            // repeating them. A failure here is met again, and recorded, below.
            for &index in &own {
                let _ = open(index, work).and_then(|study: Study| study.check_comparable().and_then(|()| study.smc()));
            }
        }
        let mut cells = Vec::new();
        for index in own {
            let name = self.name(&self.cells[index]);
            work.note(&format!("Cell {} of {}: {name}", index + 1, self.cells.len()));
            let outcome = open(index, Work { shard: None, ..work })
                .and_then(|study| if gather_only { study.compare(study.solutions()?, true) } else { study.complete() });
            let result = match outcome {
                Ok(outcome) => Ok(outcome.comparison.expect("a complete study has one").findings),
                // A full disk would fail every cell alike.
                Err(error @ Error::Io { .. }) => return Err(error),
                Err(error) => Err(error.to_string()),
            };
            cells.push(Cell::new(index, name, self.cells[index].clone(), result));
        }
        Ok(Sweep { keys: self.keys.clone(), cells })
    }

    /// Writes sweep.csv, the figures and the report.
    pub fn publish(&self, sweep: &Sweep, work: Work) -> Result<()> {
        let page = report::sweep::page(sweep, &self.base, &self.arguments());
        self.folder.write("sweep.csv", report::sweep::table(sweep).csv())?;
        present(&self.folder, &page, work, true)
    }
}
