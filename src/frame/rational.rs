//! Exact time bases and frame rates.

use std::fmt;

use num_integer::gcd;
use serde::{Deserialize, Serialize};

/// A positive fraction: seconds in a tick, or frames in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Rational {
    pub num: i64,
    pub den: i64,
}

impl Rational {
    pub const MICROSECOND: Self = Self { num: 1, den: 1_000_000 };

    /// In lowest terms. Both parts must be positive.
    pub fn new(num: i64, den: i64) -> Self {
        let divisor = gcd(num, den);
        Self { num: num / divisor, den: den / divisor }
    }

    pub fn inverse(self) -> Self {
        Self { num: self.den, den: self.num }
    }

    pub fn times(self, other: Self) -> Self {
        Self::new(self.num * other.num, self.den * other.den)
    }

    pub fn value(self) -> f64 {
        self.num as f64 / self.den as f64
    }

    /// Converts ticks of this time base to the nearest tick of another. Halves go up, so that
    /// moving all times by a whole tick of the new base does not change how they round.
    pub fn rescale(self, ticks: i64, to: Self) -> i64 {
        let num = (i128::from(self.num) * i128::from(to.den)).saturating_mul(ticks.into());
        let den = i128::from(self.den) * i128::from(to.num);
        // A quarter of the range is left so that sums of damaged timestamps cannot overflow.
        let limit = i128::from(i64::MAX / 4);
        num.saturating_add(den / 2).div_euclid(den).clamp(-limit, limit) as i64
    }

    pub fn seconds(self, ticks: i64) -> f64 {
        ticks as f64 * self.value()
    }

    /// The whole number of ticks nearest to so many seconds.
    pub fn ticks(self, seconds: f64) -> i64 {
        Self::MICROSECOND.rescale((seconds * 1e6).round() as i64, self)
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.num, self.den)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rescaling_is_exact_over_hours_and_rounds_halves_up() {
        let (film, milliseconds) = (Rational::new(1001, 24000), Rational::new(1, 1000));
        assert_eq!(film.rescale(24000 * 3600, milliseconds), 1001 * 3600 * 1000);
        let halves = Rational::new(1, 2000);
        assert_eq!([-3, -1, 1, 3].map(|ticks| halves.rescale(ticks, milliseconds)), [-1, 0, 1, 2]);
    }
}
