//! What is studied: the network, its prior and the data.

pub mod data;
pub mod network;
