//! Samples of networks or of their predictions, whatever made them.

pub mod noises;

pub mod method;

pub mod draws;
