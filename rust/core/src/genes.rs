//! Real, log-scaled, integer and choice variables, as genes in rows of floats.
//!
//! A gene is its variable's value, or the value's logarithm to base ten, or the number of the choice.

use rand::RngExt;

use crate::Result;
use crate::decimal::ten_to;
use crate::error::{count_rows, ensure};
use crate::random::{self, Stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Real,
    Integer,
    Choice,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub kind: Kind,
    pub is_log: bool,
    /// The lowest and the highest value.
    pub range: [f64; 2],
}

impl Variable {
    fn gene(&self, value: f64) -> f64 {
        if self.is_log { libm::log10(value) } else { value }
    }

    /// Not yet rounded or clipped.
    fn raw_value(&self, gene: f64) -> f64 {
        if self.is_log { ten_to(gene) } else { gene }
    }

    fn clipped(&self, value: f64) -> f64 {
        // Adding zero turns minus zero into zero.
        value.max(self.range[0]).min(self.range[1]) + 0.0
    }

    fn value(&self, gene: f64) -> f64 {
        let value = self.raw_value(gene);
        self.clipped(if self.kind == Kind::Real { value } else { value.round() })
    }

    /// The next integer on either side, or any other choice.
    fn other_value(&self, value: f64, stream: &mut Stream) -> f64 {
        let [low, high] = self.range;
        if self.kind == Kind::Choice {
            let other = low + random::below(stream, (high - low) as usize) as f64;
            return other + f64::from(other >= value);
        }
        if value == low || (value < high && stream.random()) { value + 1.0 } else { value - 1.0 }
    }
}

/// ```
/// use qdfast_core::genes::{Genes, Kind, Variable};
/// let genes = Genes::new(vec![Variable { kind: Kind::Integer, is_log: true, range: [1.0, 500.0] }])?;
/// let mut rows = [1.01, 9.0];
/// genes.decode(&mut rows)?;
/// assert_eq!(rows, [10.0, 500.0]);
/// # Ok::<(), qdfast_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Genes {
    variables: Vec<Variable>,
    /// The integers and choices that have more than one value.
    discrete: Vec<usize>,
}

impl Genes {
    pub fn new(variables: Vec<Variable>) -> Result<Self> {
        ensure!(variables.iter().all(|each| each.range[0] <= each.range[1]), "a range must not be empty");
        let is_discrete = |each: &Variable| each.kind != Kind::Real && each.range[0] < each.range[1];
        let discrete = (0..variables.len()).filter(|&at| is_discrete(&variables[at])).collect();
        Ok(Self { variables, discrete })
    }

    pub(crate) fn dim(&self) -> usize {
        self.variables.len()
    }

    /// Turns values into genes.
    pub fn encode(&self, rows: &mut [f64]) -> Result<()> {
        self.map(rows, Variable::gene)
    }

    /// Turns any genes into valid values.
    pub fn decode(&self, rows: &mut [f64]) -> Result<()> {
        self.map(rows, Variable::value)
    }

    /// Moves the genes of integers and choices onto the nearest valid ones.
    pub fn snap(&self, rows: &mut [f64]) -> Result<()> {
        self.map(rows, |each, gene| if each.kind == Kind::Real { gene } else { each.gene(each.value(gene)) })
    }

    fn map(&self, rows: &mut [f64], change: impl Fn(&Variable, f64) -> f64) -> Result<()> {
        count_rows("solutions", rows, self.dim())?;
        for (entry, variable) in rows.iter_mut().zip(self.variables.iter().cycle()) {
            *entry = change(variable, *entry);
        }
        Ok(())
    }

    /// Makes the discrete genes of a child valid, after it was varied as if all were real.
    ///
    /// An integer is rounded at random, so that small steps still move it. Choices have no order, so each
    /// comes from the parent or the mate. Both kinds also jump now and then, and no child equals its parent.
    pub(crate) fn settle(&self, child: &mut [f64], parent: &[f64], mate: &[f64], stream: &mut Stream) {
        let jump_rate = (1.0 / self.dim() as f64).min(0.25);
        let mates_share = stream.random::<f64>().powi(2) / 2.0;
        for &at in &self.discrete {
            let variable = &self.variables[at];
            let mut value = match variable.kind {
                Kind::Choice => {
                    variable.value(if stream.random_bool(mates_share) { mate } else { parent }[at])
                }
                _ => variable.clipped((variable.raw_value(child[at]) + stream.random::<f64>()).floor()),
            };
            if stream.random_bool(jump_rate) && value == variable.value(parent[at]) {
                value = variable.other_value(value, stream);
            }
            child[at] = variable.gene(value);
        }
        if child == parent && !self.discrete.is_empty() {
            let at = self.discrete[random::below(stream, self.discrete.len())];
            let variable = &self.variables[at];
            child[at] = variable.gene(variable.other_value(variable.value(child[at]), stream));
        }
    }
}
