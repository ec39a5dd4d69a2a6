use proptest::prelude::*;

use super::*;
use crate::model::likelihood::Likelihood;
use crate::model::network::{Activation, NetworkSettings};
use crate::random::Key;
use crate::testing::{self, seeded};

const ENGINES: [EngineKind; 2] = [EngineKind::Simd, EngineKind::Candle];

#[test]
fn both_engines_match_pytorch() {
    let (network, data) = testing::moons();
    let weights = Block::from_vectors(&testing::stacked(testing::NETWORKS));
    let expected = Block::from_vectors(&testing::stacked(testing::GRADIENTS));
    for kind in ENGINES {
        let engine = kind.build(&network, &data);
        let mut gradient = Block::zeros(network.dim());
        let losses = engine.loss_and_gradient(&weights, &mut gradient);
        assert_eq!(losses, engine.loss(&weights));
        for (ours, theirs) in losses.iter().zip(testing::column(testing::NETWORK_VALUES, 0)) {
            assert!((ours - theirs).abs() < 1e-5, "{kind:?}: loss {ours} is not {theirs}");
        }
        for (ours, theirs) in gradient.iter().zip(expected.iter()) {
            assert!((ours - theirs).abs() < 1e-5, "{kind:?}: slope {ours} is not {theirs}");
        }
    }
}

#[test]
fn both_engines_match_pytorch_with_smooth_activations_and_many_classes() {
    #[derive(serde::Deserialize)]
    struct Case {
        activation: Activation,
        classes: usize,
        weights: Vec<f32>,
        loss: f64,
        gradient: Vec<f32>,
    }
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../../../tests/reference/activations.json")).unwrap();
    assert_eq!(cases.len(), 6);
    for (Case { activation, classes, weights, loss, gradient }, kind) in
        cases.iter().flat_map(|case| ENGINES.map(|kind| (case, kind)))
    {
        let data = testing::with_classes(*classes);
        let network = Network::from_settings(
            &NetworkSettings {
                hidden: vec![5, 4],
                activation: *activation,
                init_scale: 1.0,
                ..NetworkSettings::default()
            },
            2,
            Likelihood::for_classes(*classes),
        )
        .unwrap();
        let mut ours = Block::zeros(network.dim());
        testing::assert_near(
            kind.build(&network, &data).loss_and_gradient(&Block::from_vectors(&[weights]), &mut ours)[0],
            *loss,
            1e-5,
        );
        ours.lane(0)
            .into_iter()
            .zip(gradient)
            .for_each(|(ours, &theirs)| testing::assert_near(ours.into(), theirs.into(), 1e-5));
        // The forward pass that the analyses use for predictions is a third implementation.
        let predicted = crate::ensemble::Ensemble::evaluate(&network, &[weights], &data.columns()).mean;
        testing::assert_near(
            crate::stats::mean_of(0..20, |point| -predicted[point % classes][point].ln()),
            *loss,
            1e-4,
        );
    }
}

#[test]
fn both_engines_match_pytorchs_squared_error() {
    #[derive(serde::Deserialize)]
    struct Case {
        activation: Activation,
        hidden: Vec<usize>,
        outputs: usize,
        weights: Vec<f32>,
        loss: f64,
        gradient: Vec<f32>,
    }
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../../../tests/reference/regressions.json")).unwrap();
    assert_eq!(cases.len(), 8);
    for Case { activation, hidden, outputs, weights, loss, gradient } in cases {
        let data = testing::with_targets(outputs);
        let likelihood = Likelihood::Gaussian { outputs };
        let network = Network::from_settings(
            &NetworkSettings { hidden, activation, ..NetworkSettings::default() },
            2,
            likelihood,
        )
        .unwrap();
        for kind in ENGINES {
            let mut ours = Block::zeros(network.dim());
            testing::assert_near(
                kind.build(&network, &data).loss_and_gradient(&Block::from_vectors(&[&weights]), &mut ours)[0] / loss,
                1.0,
                1e-5,
            );
            ours.lane(0)
                .into_iter()
                .zip(&gradient)
                .for_each(|(ours, &theirs)| testing::assert_near(ours.into(), theirs.into(), 1e-5 * (1.0 + loss)));
        }
        let by_point = likelihood.losses(logits(&network, &weights, &data.columns()), &likelihood.targets(&data));
        testing::assert_near(crate::stats::mean_of(by_point, f64::from) / loss, 1.0, 1e-5);
    }
}

#[test]
fn logits_of_a_thousand_give_the_exact_loss_and_gradient() {
    let (network, data) = testing::moons();
    let mut high = vec![0.0; network.dim()];
    let mut low = vec![0.0; network.dim()];
    high[network.dim() - 1] = 1000.0;
    low[network.dim() - 1] = -1000.0;
    for kind in ENGINES {
        let mut gradient = Block::zeros(network.dim());
        let losses = kind.build(&network, &data).loss_and_gradient(&Block::from_vectors(&[&high, &low]), &mut gradient);
        // Half of the points are wrong by 1,000.
        assert!((losses[0] - 500.0).abs() < 1e-2 && (losses[1] - 500.0).abs() < 1e-2, "{kind:?}: {losses:?}");
        assert!(gradient.iter().all(|slope| slope.is_finite()));
        let by_bias = gradient.rows()[network.dim() - 1];
        assert!((by_bias[0] - 0.5).abs() < 1e-5 && (by_bias[1] + 0.5).abs() < 1e-5);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_engines_agree_on_any_shape(
        inputs in prop_oneof![Just(2), 1usize..6],
        hidden in prop_oneof![prop::collection::vec(1usize..14, 0..=4), Just(vec![4, 4]), Just(vec![8, 8, 8])],
        n in 2usize..45,
        batch in 1usize..20,
        networks in 1u64..=16,
        activation in prop::sample::select(&[Activation::Relu, Activation::Tanh, Activation::Gelu, Activation::Linear][..]),
        classes in prop_oneof![Just(2), Just(2), 3usize..=17],
        targets in prop_oneof![3 => Just(0usize), 1 => Just(1), 1 => 2usize..7],
        bias in prop::bool::weighted(0.7),
        two_logits in prop::bool::weighted(0.3),
    ) {
        let mut stream = Key::new("shapes").with(n as u64).stream();
        let data = Dataset {
            names: vec![String::new(); inputs],
            features: ndarray::Array2::from_shape_simple_fn((n, inputs), || stream.normal() as f32),
            labels: (0..n).map(|point| (point * 7 % 23 % classes) as u8).collect(),
            classes,
            targets: ndarray::Array2::from_shape_simple_fn((n, targets), || stream.normal() as f32),
            target_names: vec![String::new(); targets],
        };
        let logits = 1 + usize::from(two_logits && classes == 2 && targets == 0);
        let likelihood = Likelihood::for_data(&data, logits).unwrap();
        let network = Network::from_settings(&NetworkSettings { hidden, activation, init_scale: 2.0, bias, ..NetworkSettings::default() }, inputs, likelihood).unwrap();
        let weights = Block::from_vectors(&(0..networks).map(|seed| network.start(seed)).collect::<Vec<_>>());
        let points: Vec<Lanes<u32>> = (0..batch).map(|_| std::array::from_fn(|_| stream.below(n) as u32)).collect();
        let [simd, candle] = ENGINES.map(|kind| {
            let engine = kind.build(&network, &data);
            let mut full = Block::zeros(network.dim());
            let mut part = Block::zeros(network.dim());
            let losses = engine.loss_and_gradient(&weights, &mut full);
            engine.gradient(&weights, Batch::Points(&points), &mut part);
            let weighted = points.iter().map(|row| (row[0], row[1] as f32 / 20.0)).collect::<Vec<_>>();
            let mut shared = part.clone();
            engine.gradient(&weights, Batch::Weighted(&weighted), &mut shared);
            full.iter().chain(part.iter()).chain(shared.iter()).map(|&slope| f64::from(slope)).chain(losses).collect::<Vec<_>>()
        });
        for (a, b) in simd.iter().zip(&candle) {
            prop_assert!((a - b).abs() < 1e-5 * (1.0 + b.abs()), "{a} and {b}");
        }
    }
}
