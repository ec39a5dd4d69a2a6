//! Solves the Fokker–Planck study and writes its folder.

use std::path::Path;

use moonbayes_core::error::Result;
use moonbayes_paper::wells::{Wells, WellsSettings};

use crate::pipeline::context::Context;
use crate::pipeline::write;
use crate::report;
use crate::settings::FORMAT;
use crate::store::csv_files;
use crate::store::derived::Derived;
use crate::store::folder::{Folder, Purpose};

pub fn run(path: &Path, settings: &WellsSettings, context: Context) -> Result<Wells> {
    let folder = Folder::open(path, Purpose::Wells)?;
    let wells = Wells::solve(settings)?;
    let mut files = write::render(&report::wells::page(&wells, settings), &[], report::Layout::Report, context)?;
    files.push((csv_files::SUMMARY.to_owned(), csv_files::json(&report::wells::json(&wells))));
    files.push(("evolution.csv".to_owned(), report::wells::evolution(wells.at_order(settings.order)).csv()));
    let lock = folder.lock()?;
    folder.save_settings(&format!(
        "format = {FORMAT}\n\n{}",
        toml::to_string(settings).expect("settings are plain values")
    ))?;
    Derived::read(&lock, Vec::new).replace("wells", "", &files)?;
    Ok(wells)
}
