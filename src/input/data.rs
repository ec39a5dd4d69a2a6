//! From the settings under `data` to a training set and a test set.

use super::points::RawData;
use super::{DataSettings, builtin, table};
use crate::error::{Result, require};
use crate::model::data::{Data, Dataset, Scale, features};
use crate::random::Key;

impl DataSettings {
    pub fn load(&self) -> Result<Data> {
        let classes = self.class_names()?;
        let generate = |purpose| {
            table::reorder(
                builtin::generated(&self.source, self.n, self.noise, Key::new(purpose).with(self.seed)),
                &classes,
            )
        };
        let all = match self.file() {
            Some(path) => {
                require!(path.exists(), "{} is no file, nor one of the sources {}", path.display(), Self::sources());
                table::read(path, self, None)?
            }
            None if self.is_generated() => generate("training data")?,
            None => table::reorder(builtin::published(&self.source), &classes)?,
        };
        let (train, test) = match (self.test_file(), self.test_share()) {
            (Some(path), _) => table::read(path, self, Some(&all)).map(|test| (all, Some(test)))?,
            (_, Some(share)) => {
                all.split(share, Key::new("held out").with(self.seed)).map(|(train, test)| (train, Some(test)))?
            }
            _ => (all, self.is_generated().then(|| generate("test data")).transpose()?),
        };
        let standardize = self.standardize || self.file().is_none() && !self.is_generated();
        let scales = standardize.then(|| train.values.columns().into_iter().map(Scale::of).collect::<Vec<_>>());
        let (classes, notes) = (train.classes.clone(), train.notes.clone());
        let round = |RawData { names, values, labels, classes, .. }| Dataset {
            names,
            features: features(&values, scales.as_deref()),
            labels,
            classes: classes.len(),
        };
        Ok(Data { train: round(train), test: test.map(round), classes, scales, notes })
    }
}
