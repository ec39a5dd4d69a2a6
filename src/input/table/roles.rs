//! Which columns the settings make the label and the features.

use super::layout::{Layout, is_label_name};
use super::names;
use crate::error::{Result, require};
use crate::input::DataSettings;
use crate::model::data::TableNotes;

pub struct Roles {
    pub label: usize,
    pub features: Vec<usize>,
}

impl Roles {
    /// A table that follows a `trained` one, with those features, may lack its dropped columns and move its label.
    pub fn of(layout: &Layout, settings: &DataSettings, trained: Option<(&[String], &TableNotes)>) -> Result<Self> {
        let dropped = settings.dropped().map(|name| layout.column("data.drop", name));
        let dropped: Vec<usize> =
            dropped.filter(|column| column.is_ok() || trained.is_none()).collect::<Result<_>>()?;
        let mut features: Vec<usize> =
            (0..layout.names.len()).filter(|column| !layout.is_index(*column) && !dropped.contains(column)).collect();
        let moved = trained.and_then(|(features, notes)| {
            let label = names::plain(notes.label.as_ref()?);
            let is_label = |name: &String| !label.is_empty() && names::plain(name) == label;
            let mut places = (0..layout.names.len()).filter(|&column| is_label(&layout.names[column]));
            places
                .next()
                .filter(|_| notes.header.is_some() && places.next().is_none() && !features.iter().any(is_label))
        });
        let label = match (moved, settings.label.as_ref().or(layout.declared_label.as_ref())) {
            (Some(column), _) => column,
            (_, Some(name)) => layout.column("data.label", name)?,
            _ => {
                // An empty last column that is called like a label is a label that is missing.
                let last = features.last().copied().unwrap_or(0);
                let mut after = (last..layout.names.len()).filter(|column| !dropped.contains(column));
                after.find(|&column| is_label_name(&layout.names[column])).unwrap_or(last)
            }
        };
        require!(moved.is_some() || !dropped.contains(&label), "data.drop names the label's column");
        features.retain(|&column| column != label);
        Ok(Self { label, features })
    }

    pub fn others(&self, layout: &Layout) -> impl Iterator<Item = usize> {
        (0..layout.names.len()).filter(|column| *column != self.label && !self.features.contains(column))
    }

    pub fn left_out(&self, layout: &Layout) -> Vec<String> {
        self.others(layout).map(|column| layout.called(column)).collect()
    }
}
