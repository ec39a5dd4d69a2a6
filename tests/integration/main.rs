//! The command, run as a user would run it. One binary, so that it is linked once.

mod advice;
mod answers;
mod bad_input;
#[cfg(unix)]
mod durability;
mod evidence;
mod exchange;
mod figure;
mod flattery;
mod folder;
mod formats;
mod gpu;
mod history;
mod imports;
mod judge;
mod library;
mod llc;
mod masses;
mod outputs;
mod own_data;
mod own_model;
mod paths;
mod privacy;
mod reference;
mod regression;
mod report;
mod rounds;
mod shards;
#[cfg(unix)]
mod slurm;
mod splits;
mod stages;
mod state_dicts;
mod study;
mod support;
mod sweeps;
mod tables;
mod terminal;
mod training;
mod trim;
mod twins;
mod warnings;
mod wells;
