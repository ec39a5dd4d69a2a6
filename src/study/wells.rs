//! Solves the Fokker–Planck study and writes its folder.

use std::path::Path;

use super::Work;
use super::present::present;
use crate::error::Result;
use crate::report;
use crate::run::folder::Folder;
use crate::settings::FORMAT;
use crate::wells::{Wells, WellsSettings};

const SETTINGS: &str = "wells.toml";

pub fn run(path: &Path, settings: &WellsSettings, work: Work) -> Result<Wells> {
    let folder = Folder::open(path, SETTINGS)?;
    let wells = Wells::solve(settings)?;
    folder.write(
        SETTINGS,
        format!("format = {FORMAT}\n\n{}", toml::to_string(settings).expect("settings are plain values")),
    )?;
    folder.write_json("summary.json", &wells)?;
    folder.write("evolution.csv", report::wells::evolution(wells.at_order(settings.order)).csv())?;
    present(&folder, &report::wells::page(&wells, settings), work, true)?;
    Ok(wells)
}
