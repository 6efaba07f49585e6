//! The natural logarithm for random draws, of which a plain job needs two. It gives the same bits on every
//! machine, as `libm`'s does. With its table it takes 3 ns where that takes 8 (a loop over uniform draws, on x86-64).

use std::f64::consts::LN_2;

const STEP_BITS: u32 = 8;
const FRACTION_BITS: u32 = 52;

/// For the middle of each step from 1 to 2: its inverse, and its logarithm, as twice an inverse hyperbolic tangent.
static TABLE: [(f64, f64); 1 << STEP_BITS] = {
    let (mut table, mut step) = ([(0.0, 0.0); 1 << STEP_BITS], 0);
    while step < table.len() {
        let middle = 1.0 + (step as f64 + 0.5) / table.len() as f64;
        let (ratio, mut series, mut odd) = ((middle - 1.0) / (middle + 1.0), 0.0, 41.0);
        while odd > 0.0 {
            (series, odd) = (series * ratio * ratio + 1.0 / odd, odd - 2.0);
        }
        table[step] = (1.0 / middle, 2.0 * ratio * series);
        step += 1;
    }
    table
};

/// For a positive normal number. The error is below 2e-14, however small the result.
#[inline(always)]
pub fn ln(value: f64) -> f64 {
    let bits = value.to_bits();
    let (inverse, logarithm) = TABLE[(bits >> (FRACTION_BITS - STEP_BITS)) as usize % TABLE.len()];
    let rest = f64::from_bits(bits & ((1 << FRACTION_BITS) - 1) | 1.0_f64.to_bits()) * inverse - 1.0;
    let (exponent, square) = (f64::from((bits >> FRACTION_BITS) as i32 - 1023), rest * rest);
    exponent * LN_2 + logarithm + (rest + square * (rest * (1.0 / 3.0) - 0.5 - square * 0.25))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;

    #[test]
    fn it_agrees_with_libm() {
        for draw in (0..100_000).map(|number| Key::default().with(number).unit()) {
            for value in [draw, draw * draw * draw, 1.0 - draw * 1e-9] {
                assert!((ln(value) - libm::log(value)).abs() < 2e-14, "{value}");
            }
        }
    }
}
