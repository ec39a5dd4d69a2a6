//! The bytes in which a run keeps its data: a copy of its own, and a table for people to read.

use moonbayes_core::error::{Error, Result};
use moonbayes_core::model::data::{Data, Dataset};
use serde::{Deserialize, Serialize};

use crate::DataSettings;

/// The data as it was read, with the settings that read it.
#[derive(Serialize, Deserialize)]
pub struct SavedData {
    pub settings: DataSettings,
    pub data: Data,
}

impl SavedData {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        rmp_serde::from_slice(bytes).ok()
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(self).map_err(|error| Error::Failed(error.to_string()))
    }
}

/// Text for a cell of a CSV file, which a spreadsheet cannot take for a formula.
pub fn cell_text(text: &str) -> String {
    let formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if formula { format!("'{text}") } else { text.to_owned() }
}

pub fn csv(rows: &mut dyn Iterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect("rows of one length, written to memory"));
    writer.into_inner().expect("written to memory")
}

/// The features, and then the label or the targets. The numbers round-trip.
pub fn data_csv(data: &Dataset) -> Vec<u8> {
    // A header of bare numbers would be read back as a data point.
    let name = |name: &String| if name.parse::<f64>().is_ok() { format!("x{name}") } else { cell_text(name) };
    let label = (!data.is_regression()).then(|| "label".to_owned());
    let header = data.names.iter().chain(&data.target_names).map(name).chain(label).collect();
    let rows = data.features.rows().into_iter().enumerate().map(|(point, features)| {
        let targets = (0..data.targets.ncols()).map(|target| &data.targets[[point, target]]);
        let numbers = features.into_iter().chain(targets).map(|number| format!("{number:?}"));
        numbers.chain(data.labels.get(point).map(u8::to_string)).collect()
    });
    csv(&mut [header].into_iter().chain(rows))
}
