//! Which columns the settings make the label and the features.

use super::layout::{Layout, is_label_name};
use super::names;
use crate::error::{Result, require};
use crate::input::DataSettings;
use crate::input::settings::columns_in;
use crate::limits;
use crate::model::data::TableNotes;

pub struct Roles {
    /// One, unless a regression has several targets.
    pub labels: Vec<usize>,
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
        let labels = match (moved, settings.label.as_ref().or(layout.declared_label.as_ref())) {
            (Some(column), _) => vec![column],
            (_, Some(name)) => match layout.column("data.label", name) {
                Err(_) if columns_in(name).count() > 1 => {
                    columns_in(name).map(|name| layout.column("data.label", name)).collect::<Result<_>>()?
                }
                one => vec![one?],
            },
            _ => {
                // An empty last column that is called like a label is a label that is missing.
                let last = features.last().copied().unwrap_or(0);
                let mut after = (last..layout.names.len()).filter(|column| !dropped.contains(column));
                vec![after.find(|&column| is_label_name(&layout.names[column])).unwrap_or(last)]
            }
        };
        require!(
            moved.is_some() || !labels.iter().any(|label| dropped.contains(label)),
            "data.drop names the label's column"
        );
        limits::within("the number of columns in data.label", labels.len(), 1..=limits::TARGETS)?;
        require!((0..labels.len()).all(|i| !labels[..i].contains(&labels[i])), "data.label names a column twice");
        features.retain(|column| !labels.contains(column));
        Ok(Self { labels, features })
    }

    /// What the label's columns are called, parted by commas.
    pub fn label_name(&self, layout: &Layout) -> String {
        self.labels.iter().map(|&column| layout.called(column)).collect::<Vec<_>>().join(",")
    }

    pub fn others(&self, layout: &Layout) -> impl Iterator<Item = usize> {
        (0..layout.names.len()).filter(|column| !self.labels.contains(column) && !self.features.contains(column))
    }

    pub fn left_out(&self, layout: &Layout) -> Vec<String> {
        self.others(layout).map(|column| layout.called(column)).collect()
    }
}
