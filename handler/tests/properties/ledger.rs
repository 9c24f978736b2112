use std::collections::BTreeSet;

use bucket_deployer::transfer::Ledger;
use fastrand::Rng;

#[test]
fn ranges_hold_exactly_the_settled_positions_and_never_touch() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (mut ledger, mut settled) = (Ledger::default(), BTreeSet::new());
        for position in (0..60).map(|_| rng.u32(..24)) {
            ledger.settle(position);
            settled.insert(position);
            assert!((0..26).all(|at| ledger.is_done(at) == settled.contains(&at)), "seed {seed}: {:?}", ledger.done);
            assert!(ledger.done.windows(2).all(|pair| pair[0].1 < pair[1].0), "seed {seed}: {:?}", ledger.done);
        }
        assert_eq!(serde_json::from_value::<Ledger>(serde_json::to_value(&ledger).unwrap()).unwrap(), ledger);
    }
}
