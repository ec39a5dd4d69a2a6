use proptest::prelude::*;

use super::*;
use crate::random::Key;
use crate::testing::{self, seeded};

const ENGINES: [EngineKind; 2] = [EngineKind::Simd, EngineKind::Candle];

#[test]
fn both_engines_match_pytorch() {
    let (network, data) = testing::moons();
    let weights = Block::of(&testing::stacked(testing::NETWORKS));
    let expected = Block::of(&testing::stacked(testing::GRADIENTS));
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
fn logits_of_a_thousand_give_the_exact_loss_and_gradient() {
    let (network, data) = testing::moons();
    let (mut high, mut low) = (vec![0.0; network.dim()], vec![0.0; network.dim()]);
    (high[network.dim() - 1], low[network.dim() - 1]) = (1000.0, -1000.0);
    for kind in ENGINES {
        let mut gradient = Block::zeros(network.dim());
        let losses = kind.build(&network, &data).loss_and_gradient(&Block::of(&[&high, &low]), &mut gradient);
        // Half of the points are wrong by 1,000.
        assert!((losses[0] - 500.0).abs() < 1e-2 && (losses[1] - 500.0).abs() < 1e-2, "{kind:?}: {losses:?}");
        assert!(gradient.iter().all(|slope| slope.is_finite()));
        let by_bias = gradient.rows()[network.dim() - 1];
        assert!((by_bias[0] - 0.5).abs() < 1e-5 && (by_bias[1] + 0.5).abs() < 1e-5);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_engines_agree_on_any_shape(
        inputs in 1usize..6,
        hidden in prop_oneof![prop::collection::vec(1usize..14, 1..=4), Just(vec![4, 4]), Just(vec![8, 8, 8])],
        n in 2usize..45,
        batch in 1usize..20,
        networks in 1u64..=16,
    ) {
        let mut stream = Key::new("shapes").with(n as u64).stream();
        let data = Dataset {
            names: vec![String::new(); inputs],
            features: ndarray::Array2::from_shape_simple_fn((n, inputs), || stream.normal() as f32),
            labels: (0..n).map(|point| point % 3 == 0).collect(),
        };
        let network = Network::new(inputs, &hidden).unwrap();
        let weights = Block::of(&(0..networks).map(|seed| network.start(seed)).collect::<Vec<_>>());
        let points: Vec<Lanes<u32>> = (0..batch).map(|_| std::array::from_fn(|_| stream.below(n) as u32)).collect();
        let [simd, candle] = ENGINES.map(|kind| {
            let engine = kind.build(&network, &data);
            let (mut full, mut part) = (Block::zeros(network.dim()), Block::zeros(network.dim()));
            let losses = engine.loss_and_gradient(&weights, &mut full);
            engine.gradient(&weights, Batch::Points(&points), &mut part);
            full.iter().chain(part.iter()).map(|&slope| f64::from(slope)).chain(losses).collect::<Vec<_>>()
        });
        for (a, b) in simd.iter().zip(&candle) {
            prop_assert!((a - b).abs() < 1e-5, "{a} and {b}");
        }
    }
}
