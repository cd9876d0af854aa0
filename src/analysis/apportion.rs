//! Integer apportionment by the largest remainder method.

/// Distributes `total` in proportion to `weights`. The shares sum to it exactly, unless every weight is 0.
pub fn apportion_total(total: u64, weights: &[u64]) -> Vec<u64> {
    let sum: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
    if sum == 0 {
        return vec![0; weights.len()];
    }
    let compute_numerator = |index: usize| u128::from(weights[index]) * u128::from(total);
    let mut shares: Vec<u64> = (0..weights.len()).map(|index| (compute_numerator(index) / sum) as u64).collect();
    let leftover_count = (total - shares.iter().sum::<u64>()) as usize;
    let mut by_remainder: Vec<usize> = (0..weights.len()).collect();
    by_remainder.sort_by_cached_key(|&index| std::cmp::Reverse(compute_numerator(index) % sum));
    for &index in &by_remainder[..leftover_count] {
        shares[index] += 1;
    }
    shares
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn shares_sum_to_total_and_are_within_one_of_exact(total in 0..1u64 << 40, weights in vec(1..1u64 << 32, 1..20)) {
            let shares = apportion_total(total, &weights);
            prop_assert_eq!(shares.iter().sum::<u64>(), total);
            let sum = weights.iter().sum::<u64>() as f64;
            for (&share, &weight) in shares.iter().zip(&weights) {
                prop_assert!((share as f64 - total as f64 * weight as f64 / sum).abs() < 1.01);
            }
        }
    }
}
