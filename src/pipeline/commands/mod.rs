//! A module for each command, and for the steps that several of them share.

mod checked_draws;
pub mod compare;
pub mod export;
pub mod figure;
pub mod finish;
pub mod history;
pub mod import;
pub mod judge;
pub mod merge;
mod numbering;
pub mod predict;
pub mod slurm;
pub mod sources;
pub mod splits;
pub mod stage;
pub mod status;
pub mod supplements;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trim;
pub mod wells;
