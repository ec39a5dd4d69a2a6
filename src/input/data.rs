//! From the settings under `data` to a training set and a test set.

use super::points::RawData;
use super::settings::Task;
use super::{DataSettings, builtin, table};
use crate::error::{Result, require};
use crate::model::data::{Data, Dataset, Scale, features};
use crate::random::Key;
use crate::text::name_of;

impl DataSettings {
    pub fn load(&self) -> Result<Data> {
        let classes = self.class_names()?;
        let generate = |purpose| table::reorder(builtin::generated(self, Key::new(purpose).with(self.seed)), &classes);
        let all = match self.file() {
            Some(path) => {
                require!(path.exists(), "{} is no file, nor one of the sources {}", path.display(), Self::sources());
                table::read(path, self, None)?
            }
            None if self.is_generated() => generate("training data")?,
            None => table::reorder(builtin::published(&self.source), &classes)?,
        };
        let task = if all.target_names.is_empty() { Task::Classification } else { Task::Regression };
        require!(
            self.task.is_none_or(|wanted| wanted == task),
            "`{}` is a {}; leave data.task out",
            self.source,
            name_of(task)
        );
        let (train, test) = match (self.test_file(), self.test_share()) {
            (Some(path), _) => table::read(path, self, Some(&all)).map(|test| (all, Some(test)))?,
            (_, Some(share)) => {
                all.split(share, Key::new("held out").with(self.seed)).map(|(train, test)| (train, Some(test)))?
            }
            _ => (all, self.is_generated().then(|| generate("test data")).transpose()?),
        };
        let standardize = self.standardize || self.file().is_none() && !self.is_generated();
        for (name, target) in train.target_names.iter().zip(train.targets.columns()) {
            require!(
                target.iter().any(|&y| y != target[0]),
                "the target `{name}` is constant: it is {} in every training row",
                target[0]
            );
        }
        let [scales, target_scales] = [&train.values, &train.targets].map(|values| {
            (standardize && !values.is_empty()).then(|| values.columns().into_iter().map(Scale::of).collect::<Vec<_>>())
        });
        let (classes, notes) = (train.classes.clone(), train.notes.clone());
        let round = |RawData { names, values, labels, classes, targets, target_names, .. }| Dataset {
            targets: features(&targets, target_scales.as_deref()),
            target_names,
            names,
            features: features(&values, scales.as_deref()),
            labels,
            classes: classes.len(),
        };
        Ok(Data { train: round(train), test: test.map(round), classes, scales, target_scales, notes })
    }

    /// The noise that a generated regression was made with, in the units of `data`.
    pub fn known_noise(&self, data: &Data) -> Option<f64> {
        (self.is_generated() && data.train.is_regression()).then(|| self.noise / data.target_scale(0).deviation())
    }
}
