//! Powers of ten that come out as a user would type them.

/// `whole` times ten to the `power`, as the nearest float.
pub(crate) fn times_ten_to(whole: f64, power: f64) -> f64 {
    if power < 0.0 { whole / libm::exp10(-power) } else { whole * libm::exp10(power) }
}

/// Ten to the `power`, in twelve digits. So it gives back any shorter decimal from its logarithm.
///
/// ```
/// assert_eq!(qdfast_core::decimal::ten_to(0.003f64.log10()), 0.003);
/// ```
pub fn ten_to(power: f64) -> f64 {
    const DIGITS: f64 = 12.0;
    let last_digit = power.floor() + 1.0 - DIGITS;
    if last_digit.abs() > 290.0 {
        return libm::exp10(power);
    }
    times_ten_to(libm::exp10(power - last_digit).round(), last_digit)
}
