//! A problem from arrays.

use ndarray::{Array2, ArrayView2};

use super::data::{Data, Dataset, Scale, far_from_unit_scale, features};
use super::network::{Activation, NetworkSettings};
use super::noise::NoiseSetting;
use super::prior::{PriorSettings, Sigma};
use super::problem::Problem;
use crate::error::{Result, input, require};
use crate::limits;

impl Problem {
    /// Starts a problem that is to predict classes. `features` has a row for each point, and `labels` has each point's
    /// class, counted from 0.
    pub fn classification(features: ArrayView2<f64>, labels: &[usize]) -> ProblemBuilder {
        ProblemBuilder::new(Rows::with_labels(features, labels))
    }

    /// Starts a problem that is to predict real numbers. `features` and `targets` have a row for each point.
    ///
    /// Its noise is learned with the weights, unless you [state it](ProblemBuilder::noise).
    pub fn regression(features: ArrayView2<f64>, targets: ArrayView2<f64>) -> ProblemBuilder {
        ProblemBuilder::new(Rows::with_targets(features, targets))
    }
}

/// Points as the user gave them, with either labels or targets.
#[derive(Clone, Debug)]
struct Rows {
    features: Array2<f64>,
    labels: Option<Vec<usize>>,
    targets: Array2<f64>,
}

/// The choices that define a [`Problem`]. The defaults are the command's: two hidden layers of eight ReLU units, and a
/// standard normal prior on every parameter.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProblemBuilder {
    train: Rows,
    test: Option<Rows>,
    network: NetworkSettings,
    prior: PriorSettings,
    noise: Option<f64>,
    standardize: Option<bool>,
}

impl ProblemBuilder {
    fn new(train: Rows) -> Self {
        let network = NetworkSettings::default();
        let prior = PriorSettings::default();
        Self { train, test: None, network, prior, noise: None, standardize: None }
    }

    /// The widths of the hidden layers. With none, the model is linear.
    pub fn hidden(mut self, widths: &[usize]) -> Self {
        self.network.hidden = widths.to_vec();
        self
    }

    /// The activation of the hidden units.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.network.activation = activation;
        self
    }

    /// Whether the layers have biases.
    pub fn bias(mut self, has_biases: bool) -> Self {
        self.network.bias = has_biases;
        self
    }

    /// The standard deviation of every parameter's prior.
    pub fn prior_sigma(mut self, sigma: f64) -> Self {
        self.prior.sigma = Sigma::All(sigma);
        self
    }

    /// The prior's standard deviations for each layer's weights and for its biases, from the input on.
    pub fn prior_sigmas(mut self, weights: &[f64], biases: &[f64]) -> Self {
        self.prior.sigma = Sigma::ByLayer(weights.to_vec());
        self.prior.bias_sigma = Some(Sigma::ByLayer(biases.to_vec()));
        self
    }

    /// Fixes the standard deviation of a regression's noise, in the units that the network sees: those of the standardized
    /// targets if they are standardized.
    pub fn noise(mut self, noise: f64) -> Self {
        self.noise = Some(noise);
        self
    }

    /// Whether the network sees each feature and target with mean 0 and standard deviation 1 over the training rows.
    /// Data far from that scale is refused unless you say.
    pub fn standardize(mut self, standardize: bool) -> Self {
        self.standardize = Some(standardize);
        self
    }

    /// Held-out points with their classes, at which samples are compared and scored.
    pub fn test_labels(mut self, features: ArrayView2<f64>, labels: &[usize]) -> Self {
        self.test = Some(Rows::with_labels(features, labels));
        self
    }

    /// Held-out points with their targets, at which samples are compared and scored.
    pub fn test_targets(mut self, features: ArrayView2<f64>, targets: ArrayView2<f64>) -> Self {
        self.test = Some(Rows::with_targets(features, targets));
        self
    }

    /// # Errors
    /// If the arrays do not fit together, a value is not finite, or a choice is missing or out of range.
    pub fn build(self) -> Result<Problem> {
        self.network.validate()?;
        self.train.validate("training")?;
        let classes = self.train.classes()?;
        if let Some(test) = &self.test {
            test.validate("test")?;
            test.check_matches(&self.train, classes)?;
        }
        let is_regression = self.train.labels.is_none();
        require!(self.noise.is_none() || is_regression, "`noise` is for regression, and these labels are classes");

        let standardize = self.standardize == Some(true);
        let scales = standardize.then(|| Scale::fit_columns(&self.train.features));
        let target_scales = (standardize && is_regression).then(|| Scale::fit_columns(&self.train.targets));
        let dataset = |rows: &Rows| Dataset {
            names: numbered("feature", rows.features.ncols()),
            features: features(&rows.features, scales.as_deref()),
            labels: rows.labels.iter().flatten().map(|&label| label as u8).collect(),
            classes,
            targets: features(&rows.targets, target_scales.as_deref()),
            target_names: numbered("target", rows.targets.ncols()),
        };
        let train = dataset(&self.train);
        let test = self.test.as_ref().map(dataset);
        if self.standardize.is_none() {
            require_unit_scale(&train)?;
        }
        let classes = (0..classes).map(|class| class.to_string()).collect();
        let data = Data { train, test, classes, scales, target_scales, ..Data::default() };
        Problem::new(&self.network, &self.prior, self.noise.map(NoiseSetting::Fixed), data)
    }
}

fn numbered(what: &str, count: usize) -> Vec<String> {
    (0..count).map(|place| format!("{what} {place}")).collect()
}

/// Only the user knows which scale their prior, their noise and their own networks are meant for.
fn require_unit_scale(train: &Dataset) -> Result<()> {
    let far = far_from_unit_scale(&train.target_names, &train.targets);
    match far.or_else(|| far_from_unit_scale(&train.names, &train.features)) {
        None => Ok(()),
        Some(column) => Err(input!(
            "{} has mean {:.3e} and standard deviation {:.3e}, far from the unit scale that the prior assumes; \
             call `standardize(true)`, or `standardize(false)` to keep it so",
            column.name,
            column.mean,
            column.deviation
        )),
    }
}

impl Rows {
    fn with_labels(features: ArrayView2<f64>, labels: &[usize]) -> Self {
        Self { features: features.to_owned(), labels: Some(labels.to_vec()), targets: Array2::default((0, 0)) }
    }

    fn with_targets(features: ArrayView2<f64>, targets: ArrayView2<f64>) -> Self {
        Self { features: features.to_owned(), labels: None, targets: targets.to_owned() }
    }

    /// `which` is the set's name, for messages.
    fn validate(&self, which: &str) -> Result<()> {
        let rows = self.features.nrows();
        limits::within(&format!("the number of {which} rows"), rows, 2..=limits::ROWS)?;
        limits::within("the number of features", self.features.ncols(), 1..=limits::FEATURES)?;
        limits::within("the number of rows times features", self.features.len(), 1..=limits::CELLS)?;
        let labelled = self.labels.as_ref().map_or(self.targets.nrows(), Vec::len);
        require!(labelled == rows, "the {which} set has {rows} rows of features and {labelled} labels");
        if self.labels.is_none() {
            limits::within("the number of targets", self.targets.ncols(), 1..=limits::TARGETS)?;
        }
        for (what, values) in [("feature", &self.features), ("target", &self.targets)] {
            if let Some(((row, column), value)) = values.indexed_iter().find(|(_, x)| !(**x as f32).is_finite()) {
                return Err(input!("{what} {column} is {value:e} in row {row} of the {which} set, counting from 0"));
            }
        }
        Ok(())
    }

    /// The number of classes in a training set, or 0 for a regression.
    fn classes(&self) -> Result<usize> {
        let Some(labels) = &self.labels else {
            for (place, target) in self.targets.columns().into_iter().enumerate() {
                require!(Scale::fit(target).deviation() > 0.0, "target {place} is {} in every row", target[0]);
            }
            return Ok(0);
        };
        let classes = labels.iter().max().map_or(0, |last| last.saturating_add(1));
        limits::within("the number of classes", classes, 2..=limits::CLASSES)?;
        match (0..classes).find(|class| !labels.contains(class)) {
            Some(class) => Err(input!("no training row has the class {class}; count the classes from 0, with no gaps")),
            None => Ok(classes),
        }
    }

    fn check_matches(&self, train: &Self, classes: usize) -> Result<()> {
        let shape = |rows: &Self| (rows.features.ncols(), rows.targets.ncols());
        require!(
            shape(self) == shape(train),
            "the test set has {:?} features and targets, and the training set has {:?}",
            shape(self),
            shape(train)
        );
        match self.labels.iter().flatten().find(|&&label| label >= classes) {
            Some(label) => Err(input!("the test set has the class {label}, which no training row has")),
            None => Ok(()),
        }
    }
}
