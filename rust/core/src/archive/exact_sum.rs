//! A running sum without rounding, so that taking a term out leaves no trace of it.

/// Bin `i` counts units of 2^(32 i - 1075). The top two only take carries.
const BINS: usize = 68;

#[derive(Clone)]
pub(super) struct ExactSum([i128; BINS]);

impl ExactSum {
    pub fn new() -> Self {
        Self([0; BINS])
    }

    /// `term` must be finite.
    pub fn add(&mut self, term: f64) {
        let exponent = (term.to_bits() >> 52 & 0x7ff) as usize;
        let mantissa = term.to_bits() & ((1 << 52) - 1) | u64::from(exponent > 0) << 52;
        let units = i128::from(mantissa) << (exponent.max(1) % 32);
        self.0[exponent / 32] += if term < 0.0 { -units } else { units };
    }

    /// The sum, rounded once.
    pub fn value(&self) -> f64 {
        let Some(lowest) = self.0.iter().position(|&bin| bin != 0) else { return 0.0 };
        let end = (self.0.iter().rposition(|&bin| bin != 0).unwrap_or(lowest) + 5).min(BINS);
        let mut digits = [0u32; BINS];
        let mut carry = 0;
        for (digit, bin) in digits[lowest..end].iter_mut().zip(&self.0[lowest..end]) {
            carry += bin;
            *digit = carry as u32;
            carry >>= 32;
        }
        // Read the two's complement number from the top, until far more bits are in hand than f64 holds.
        let mut next = end;
        while next > lowest && carry.unsigned_abs() < 1 << 80 {
            next -= 1;
            carry = carry << 32 | i128::from(digits[next]);
        }
        let sticky = digits[lowest..next].iter().any(|&digit| digit != 0);
        libm::scalbn((carry | i128::from(sticky)) as f64, 32 * next as i32 - 1075)
    }
}
