//! From the settings under `data` to a training set and a test set.

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::data::{Data, Dataset, Scale, far_from_unit_scale, features};
use moonbayes_core::random::Key;
use ndarray::{Array2, Axis};

use crate::points::RawData;
use crate::settings::Task;
use crate::text::{name_of, number};
use crate::{DataSettings, builtin, table};

/// What to do with a table that is far from unit scale, if `data.standardize` is not set.
#[derive(Clone, Copy, PartialEq)]
pub enum FarScale {
    Standardize,
    /// Leave the table as it is, because it comes with networks that were trained on some scale already.
    Leave,
    /// The user has stated a prior or a noise, which could be meant for either scale.
    Ask,
}

impl DataSettings {
    pub fn load(&self, far_scale: FarScale) -> Result<Data> {
        let (mut train, test) = self.points()?;
        self.flip_labels(&mut train)?;
        for (name, target) in train.target_names.iter().zip(train.targets.columns()) {
            require!(
                Scale::fit(target).deviation() > 0.0,
                "the target `{name}` is constant: it is {} in every training row",
                target[0]
            );
        }
        let classes = train.classes.clone();
        let mut notes = train.notes.clone();
        notes.incomplete[1] = test.as_ref().map_or(0, |test| test.notes.incomplete[1]);
        if self.standardize.is_none() && self.file().is_some() {
            notes.standardized_for = reason_to_standardize(&train, test.as_ref(), far_scale)?;
        }
        let is_published = self.file().is_none() && !self.is_generated();
        let standardize = is_published || self.standardize == Some(true) || notes.standardized_for.is_some();
        let [scales, target_scales] = [&train.values, &train.targets]
            .map(|values| (standardize && !values.is_empty()).then(|| Scale::fit_columns(values)));
        let round = |RawData { names, values, labels, classes, targets, target_names, .. }| Dataset {
            targets: features(&targets, target_scales.as_deref()),
            target_names,
            names,
            features: features(&values, scales.as_deref()),
            labels,
            classes: classes.len(),
        };
        let train = round(train);
        let test = test.map(round);
        Ok(Data { train, test, classes, scales, target_scales, notes, rows_to_judge: None })
    }

    /// Gives the share `data.flip` of the rows another class, each with the same chance. A larger share flips the same rows,
    /// and more.
    fn flip_labels(&self, train: &mut RawData) -> Result<()> {
        if self.flip == 0.0 {
            return Ok(());
        }
        require!(train.target_names.is_empty(), "data.flip is for classes, and this is a regression");
        let (rows, classes) = (train.labels.len(), train.classes.len());
        let count = (self.flip * rows as f64).round() as usize;
        let stream = &mut Key::new("flipped labels").with(self.seed).stream();
        for row in stream.permutation(rows).into_iter().take(count) {
            train.labels[row] = ((usize::from(train.labels[row]) + 1 + stream.below(classes - 1)) % classes) as u8;
        }
        train.notes.flipped = count;
        Ok(())
    }

    /// The training points, and the test points if there are any.
    fn points(&self) -> Result<(RawData, Option<RawData>)> {
        let classes = self.class_names()?;
        let generate =
            |purpose| reordered(builtin::generated(self, Key::new(purpose).with(self.seed)), classes.as_deref());
        let all = match self.file() {
            Some(path) => {
                require!(path.exists(), "{} is no file, nor one of the sources {}", path.display(), Self::sources());
                table::read(path, self, None)?
            }
            None if self.is_generated() => generate("training data")?,
            None => reordered(builtin::published(&self.source), classes.as_deref())?,
        };
        let task = if all.target_names.is_empty() { Task::Classification } else { Task::Regression };
        require!(
            self.task.is_none_or(|wanted| wanted == task),
            "`{}` is a {}; leave data.task out",
            self.source,
            name_of(task)
        );
        match (self.test_file(), self.test_share()) {
            (Some(path), _) => table::read(path, self, Some(&all)).map(|test| (all, Some(test))),
            (_, Some(share)) => {
                all.split(share, Key::new("held out").with(self.seed)).map(|(train, test)| (train, Some(test)))
            }
            _ => Ok((all, self.is_generated().then(|| generate("test data")).transpose()?)),
        }
    }

    /// The noise that a generated regression was made with, in the units of `data`.
    pub fn known_noise(&self, data: &Data) -> Option<f64> {
        (self.is_generated() && data.train.is_regression()).then(|| self.noise / data.target_scale(0).deviation())
    }
}

/// The name of the column that causes a table to be standardized, if any. The test rows count too, so that every split
/// of one table gets the same answer.
fn reason_to_standardize(train: &RawData, test: Option<&RawData>, far_scale: FarScale) -> Result<Option<String>> {
    let far = |names, part: fn(&RawData) -> &Array2<f64>| {
        let mut rows = features(part(train), None);
        if let Some(test) = test {
            rows.append(Axis(0), features(part(test), None).view()).expect("both have the same columns");
        }
        far_from_unit_scale(names, &rows)
    };
    match (far(&train.target_names, |set| &set.targets).or_else(|| far(&train.names, |set| &set.values)), far_scale) {
        (None, _) | (_, FarScale::Leave) => Ok(None),
        (Some(column), FarScale::Standardize) => Ok(Some(column.name)),
        (Some(column), FarScale::Ask) => Err(input!(
            advice: ["true", "false"].map(|value| Advice::set("data.standardize", value));
            "column `{}` has mean {} and standard deviation {}, so this table would be standardized, which changes what your prior or noise means. \
             Say --set data.standardize=true if that is for the standardized table, or --set data.standardize=false if it is for the table as it is",
            column.name,
            number(column.mean),
            number(column.deviation)
        )),
    }
}

/// Gives a built-in source's classes the order and spelling of any that are `given`.
fn reordered(mut data: RawData, given: Option<&[String]>) -> Result<RawData> {
    let Some(given) = given else { return Ok(data) };
    require!(data.target_names.is_empty(), "data.classes is for classes, and this source is a regression");
    let places: Vec<usize> = data.classes.iter().filter_map(|class| table::find_class(given, class)).collect();
    require!(
        places.len() == data.classes.len() && places.len() == given.len(),
        "data.classes must list this source's classes, in any order: {}",
        data.classes.join(",")
    );
    data.labels.iter_mut().for_each(|label| *label = places[usize::from(*label)] as u8);
    data.classes = given.to_vec();
    Ok(data)
}
