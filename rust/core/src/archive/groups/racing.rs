//! Decides, under noise, which members lead a cell and which are worth evaluating again.
//!
//! A member is worth its objective above a floor if it belongs in the cell, and nothing if it does not. Leaders
//! are chosen by a cautious estimate of that. The others stay, and are repeated, by what the cell can expect to
//! gain from them.

use rand::RngExt;

use super::estimates::{Member, Noise};
use crate::{normal, pareto, random};

/// The members that a cell keeps besides its leaders.
const RUNNERS_UP: usize = 7;

/// What a race needs to know of the whole archive. `floors` and `units` have an entry for each objective.
pub(super) struct Race<'a> {
    pub noise: &'a Noise,
    pub floors: &'a [f64],
    pub units: &'a [f64],
    pub front_size: usize,
}

impl Race<'_> {
    /// Puts the leaders first, drops the least promising of the others, and returns the number of leaders.
    pub fn run(&self, members: &mut Vec<Member>, mut dropped: impl FnMut(Member)) -> usize {
        let (mut front, mut others) = (Vec::new(), Vec::new());
        for member in members.drain(..) {
            let scored = (self.cautious_worth(&member), member);
            pareto::admit(&mut front, scored, self.front_size, |each| &each.0, |each| others.push(each.1));
        }
        members.extend(front.into_iter().map(|each| each.1));
        let mut others: Vec<_> =
            others.into_iter().map(|member| (self.gain(&member, members), member)).collect();
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
        others.drain(RUNNERS_UP.min(others.len())..).for_each(|(_, member)| dropped(member));
        let leaders = members.len();
        for leader in members.iter_mut() {
            let doubt = |at| (1.0 - leader.chance) * self.height(leader, at) + self.error(leader, at);
            // One sample says nothing about a solution's own noise.
            let untried = if leader.samples == 1.0 { 1e-3 } else { 0.0 };
            // Twice, since a leader's repeats also make the reported estimate better.
            leader.need = need(leader, 2.0 * (0..self.floors.len()).map(doubt).sum::<f64>() + untried);
        }
        members
            .extend(others.into_iter().map(|(gain, member)| Member { need: need(&member, gain), ..member }));
        leaders
    }

    fn height(&self, member: &Member, at: usize) -> f64 {
        ((member.means[at] - self.floors[at]) / self.units[at]).max(0.0)
    }

    fn error(&self, member: &Member, at: usize) -> f64 {
        member.error(at, self.noise) / self.units[at]
    }

    fn cautious_worth(&self, member: &Member) -> Vec<f64> {
        const SURE: f64 = 0.98;
        let feasibility = member.chance_of_feasibility(self.noise);
        let worth = |at: usize| {
            let height = member.means[at] - member.error(at, self.noise) - self.floors[at];
            // The best objectives tend to lie at a constraint, so no objective makes up for a doubt about that.
            if feasibility < SURE {
                height.min(0.0) - (2.0 - feasibility) * self.units[at]
            } else {
                height.min(member.chance * height)
            }
        };
        (0..self.floors.len()).map(worth).collect()
    }

    /// What knowing all about a member would add to its cell, against the leader that leaves it the least.
    fn gain(&self, member: &Member, leaders: &[Member]) -> f64 {
        let over = |leader: &Member, at: usize| {
            let lead = (member.means[at] - leader.means[at]) / self.units[at];
            let improvement =
                normal::expected_excess(lead, libm::hypot(self.error(member, at), self.error(leader, at)));
            (1.0 - leader.chance) * self.height(member, at) + leader.chance * improvement
        };
        let gains = leaders.iter().map(|leader| (0..self.floors.len()).map(|at| over(leader, at)).sum());
        // If it belongs to another cell it may gain there, so its chance does not count in full.
        member.chance.sqrt() * gains.fold(f64::INFINITY, f64::min)
    }
}

/// The gain for each sample that it will take to settle a member, squared to favour the most pressing.
fn need(member: &Member, gain: f64) -> f64 {
    const FEWEST_TO_SETTLE: f64 = 8.0;
    let reliability = member.samples / member.tries;
    let need = (gain * reliability * reliability / (member.samples + FEWEST_TO_SETTLE)).powi(2);
    if need.is_finite() { need } else { 0.0 }
}

/// The solutions of up to `count` members, drawn evenly in proportion to their need.
pub(super) fn repeats<'a>(
    members: impl Iterator<Item = &'a Member> + Clone,
    count: usize,
    key: u64,
) -> Vec<f64> {
    let step = members.clone().map(|member| member.need).sum::<f64>() / count as f64;
    let (mut due, mut left, mut solutions) = (random::stream(key, 0).random::<f64>(), count, Vec::new());
    for member in members.filter(|_| step > 0.0) {
        due += member.need / step;
        // What the next few samples show may make more of them pointless.
        let times = (due as usize).min(left).min(1 + member.samples as usize);
        (0..times).for_each(|_| solutions.extend_from_slice(&member.solution));
        (due, left) = (due.fract(), left - times);
    }
    solutions
}
