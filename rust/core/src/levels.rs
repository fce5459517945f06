//! Evenly spaced numbers in a range: the edges of a grid, and the levels of a lattice.

/// If the range's ends are whole numbers or short decimals, each level is the float nearest to its true
/// value. So it equals the number that a user would count or type.
///
/// ```
/// use qdfast_core::levels::Levels;
/// assert_eq!(Levels::new([0.0, 100.0], 100.0).at(29.0), 29.0);
/// assert_eq!(Levels::new([0.1, 0.7], 6.0).at(2.0), 0.3);
/// ```
#[derive(Clone, Copy)]
pub struct Levels {
    /// The ends of the range, and the number of steps, each times the same factor.
    pub(crate) scaled: [f64; 3],
    pub(crate) steps: f64,
}

impl Levels {
    pub fn new([low, high]: [f64; 2], steps: f64) -> Self {
        const MOST_EXACT: f64 = (1u64 << 53) as f64;
        let size = low.abs().max(high.abs()).max(1.0) * steps;
        let powers_of_ten = std::iter::successors(Some(1.0), |power| Some(power * 10.0));
        let in_whole_numbers = powers_of_ten
            .take_while(|power| size * power <= MOST_EXACT)
            .map(|power| ([(low * power).round(), (high * power).round()], power))
            .find(|(ends, power)| ends.map(|end| end / power) == [low, high]);
        let ([low, high], factor) = in_whole_numbers.unwrap_or_else(|| {
            let against_overflow = if size.is_finite() { 1.0 } else { f64::EPSILON };
            ([low * against_overflow, high * against_overflow], against_overflow)
        });
        Self { scaled: [low, high, steps * factor], steps }
    }

    /// The level that lies `index` steps above the low end.
    #[inline(always)]
    pub fn at(&self, index: f64) -> f64 {
        let [low, high, divisor] = self.scaled;
        (low * (self.steps - index) + high * index) / divisor
    }
}
