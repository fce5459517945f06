//! Properties of the kernels. The comparisons with NumPy references are in the Python tests.

use std::f64::consts::PI;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use qdfast_core::archive::{
    Archive, Batch, Culling, Cvt, Grid, Keeping, Layout, Partition, Scale, Thresholds,
};
use qdfast_core::diversity::{exact_pure_diversity, pure_diversity};
use qdfast_core::meta::{Database, FeatureMap, Kind, rebuild};
use qdfast_core::points::{Metric, Points};
use qdfast_core::variation::{Operator, Parents, Variation};
use qdfast_core::{Error, math, memory, pareto, shapes};

/// Points in the plane, on a lattice so coarse that ties and copies are common.
fn points(most: usize) -> impl Strategy<Value = Vec<[f64; 2]>> {
    vec([0..6u8, 0..6].prop_map(|steps| steps.map(|step| f64::from(step) / 4.0)), 1..=most)
}

fn square(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

fn first_least<T: Copy>(items: impl Iterator<Item = T>, cost: impl Fn(T) -> f64) -> T {
    items.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap()
}

#[inline(always)]
fn elementary<S: Simd>(simd: S, x: f64, y: f64) -> [f64; 5] {
    let (wide_x, wide_y) = (f64x8::splat(simd, x), f64x8::splat(simd, y));
    let (sine, cosine) = math::sin_cos_pi(wide_x);
    let logistic = math::logistic_base_two::<S>(S::f32s::splat(simd, x as f32));
    [sine[0], cosine[0], math::atan2(wide_y, wide_x)[0], math::pow(wide_x.abs(), 0.1)[0], logistic[0].into()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn elementary_functions_are_accurate(x in -9.0..9.0f64, y in -9.0..9.0f64) {
        let found = dispatch!(Level::new(), simd => elementary(simd, x, y));
        let wanted = [(PI * x).sin(), (PI * x).cos(), y.atan2(x), x.abs().powf(0.1), 1.0 / (1.0 + x.exp2())];
        for ((found, wanted), tolerance) in found.into_iter().zip(wanted).zip([1e-14, 1e-14, 1e-14, 1e-14, 3e-7]) {
            prop_assert!((found - wanted).abs() < tolerance, "{found} is not {wanted}");
        }
    }

    #[test]
    fn voronoi_drops_the_worse_of_the_closest_pair(
        points in points(120), scores in vec(0..3u8, 120), capacity in 1..50usize, batch_size in 1..45usize,
    ) {
        let layout = Layout::new(1, 2, 0);
        let (mut archive, mut kept) = (Archive::voronoi(layout, Culling::new(capacity, Metric::Euclidean), None)?, Vec::new());
        for rows in (0..points.len()).collect::<Vec<_>>().chunks(batch_size) {
            let solution: Vec<_> = rows.iter().map(|&row| row as f64).collect();
            let objective: Vec<_> = rows.iter().map(|&row| f64::from(scores[row])).collect();
            let measures = points[rows[0]..][..rows.len()].as_flattened();
            archive.add(Batch { solution: &solution, objective: &objective, measures, extra: &[] })?;
            kept.extend_from_slice(rows);
            while kept.len() > capacity {
                let count = kept.len();
                let pairs = (0..count).flat_map(|older| (older + 1..count).map(move |younger| (older, younger)));
                let (older, younger) = first_least(pairs, |(a, b)| square(points[kept[a]], points[kept[b]]));
                kept.remove(if scores[kept[older]] < scores[kept[younger]] { older } else { younger });
            }
        }
        prop_assert_eq!((0..archive.len()).map(|rank| archive.solution(rank)[0] as usize).collect::<Vec<_>>(), kept);
    }

    #[test]
    fn a_cvt_gives_the_first_nearest_centroid(centroids in points(150), queries in points(20)) {
        let cells = Partition::Cvt(Cvt::new(centroids.as_flattened(), Scale::linear(&[[0.0, 1.0]; 2]), None)?).index_of(queries.as_flattened())?;
        for (cell, query) in cells.into_iter().zip(queries) {
            prop_assert_eq!(cell as usize, first_least(0..centroids.len(), |at| square(centroids[at], query)));
        }
    }

    #[test]
    fn replaced_objectives_leave_no_trace_in_the_sum(earlier in vec(-1e300..-1e3f64, 4), later in vec(-999..999i32, 4)) {
        let grid = Partition::Grid(Grid::new(&[4], Scale::linear(&[[0.0, 4.0]]))?);
        let (mut archive, places) = (Archive::with_cells(1, 0, grid, Thresholds::default())?, [0.0, 1.0, 2.0, 3.0]);
        let later: Vec<_> = later.into_iter().map(|eighths| f64::from(eighths) / 8.0).collect();
        for objective in [&earlier, &later] {
            archive.add(Batch { solution: &places, objective, measures: &places, extra: &[] })?;
        }
        prop_assert_eq!(archive.totals().objective_sum, later.iter().sum::<f64>());
    }

    #[test]
    fn a_hypervolume_counts_the_unit_cubes_that_the_points_cover(corners in vec([0..6u8, 0..6, 0..6], 0..30)) {
        let cubes = (0..216u8).map(|cube| [cube % 6, cube / 6 % 6, cube / 36]);
        let covered = cubes.filter(|cube| corners.iter().any(|corner| (0..3).all(|axis| cube[axis] < corner[axis])));
        let points: Vec<_> = corners.as_flattened().iter().map(|&side| f64::from(side)).collect();
        prop_assert_eq!(pareto::hypervolume(&points, &[0.0; 3])?, covered.count() as f64);
    }

    #[test]
    fn noisy_members_stay_in_the_cells_of_their_means(samples in vec((0..12u8, 0..16u8, 0..5u8), 1..200), batch_size in 1..30usize) {
        let keeping = Keeping { objectives: 1, front_size: 1, is_noisy: true, labels: Vec::new() };
        let cells = Partition::Grid(Grid::new(&[4], Scale { learned: vec![true], ..Scale::linear(&[[0.0, 1.0]]) })?);
        let mut archive = Archive::with_groups(1, 0, cells, keeping)?;
        for rows in samples.chunks(batch_size) {
            let column = |part: fn(&(u8, u8, u8)) -> u8| rows.iter().map(|row| f64::from(part(row))).collect::<Vec<_>>();
            let (solution, values, violation) = (column(|row| row.0), column(|row| row.1), column(|row| row.2 / 4));
            archive.add_constrained(Batch { solution: &solution, objective: &values, measures: &values, extra: &[] }, &violation)?;
            let ranks: Vec<_> = (0..archive.kept() as i64).collect();
            let held: Vec<_> = archive.niches(&ranks).map(|niche| niche.cell).collect();
            prop_assert_eq!(held, archive.partition().unwrap().index_of(&archive.measures(&ranks))?);
            let mut solutions = archive.solutions(&ranks);
            solutions.sort_by(f64::total_cmp);
            prop_assert!(solutions.is_sorted_by(|a, b| a < b), "a solution is kept twice");
            prop_assert_eq!(archive.totals().filled, archive.len());
        }
    }

    #[test]
    fn linking_never_beats_the_exact_diversity(points in points(9)) {
        let set = Points::from_reals(Metric::Euclidean, 2, points.as_flattened());
        let linked = pure_diversity(&set)?;
        prop_assert!(linked <= exact_pure_diversity(&set)? + 1e-12);
        prop_assert_eq!(linked == 0.0, points.iter().all(|&point| point == points[0]));
    }

    #[test]
    fn a_rasterised_shape_is_solid_and_scores_the_same_when_turned(genes in vec(-1.0..1.0f64, 16), side in 1..140usize) {
        let mut image = vec![0; side * side];
        shapes::rasterize(&genes, side, &mut image)?;
        let mut both = image.clone();
        shapes::keep_solid(&mut both, side, side)?;
        prop_assert_eq!(&both, &image);
        both.extend(image.iter().rev());
        let mut scores = [0.0; 2];
        shapes::symmetry(&both, side, side, &mut scores)?;
        prop_assert_eq!(scores[0].to_bits(), scores[1].to_bits());
    }

    #[test]
    fn a_rebuilt_map_equals_a_grid_fed_in_order(features in points(200), genes in vec(-1.0..1.0f64, 14), side in 1..12usize) {
        let solution: Vec<_> = (0..features.len()).map(|row| row as f64).collect();
        let objective: Vec<_> = solution.iter().map(|row| row % 3.0).collect();
        let mut database = Database::new(1, 2, 1000, 1000)?;
        database.add(&solution, &objective, features.as_flattened())?;
        let map = FeatureMap::new(Kind::Nonlinear { hidden: 3 }, 2, 2, &genes)?;
        let grid = Partition::Grid(Grid::new(&[side; 2], Scale::linear(&[[0.0, 1.0]; 2]))?);
        let mut archive = Archive::with_cells(1, 0, grid, Thresholds::default())?;
        archive.add(Batch { solution: &solution, objective: &objective, measures: &map.measures(features.as_flattened())?, extra: &[] })?;
        let mut ranks: Vec<_> = (0..archive.len() as i64).collect();
        ranks.sort_by_key(|&rank| archive.niches(&[rank]).next().map(|niche| niche.cell));
        prop_assert_eq!(&rebuild(&database, &[map], &[side; 2])?[0].solution, &archive.solutions(&ranks));
    }
}

#[test]
fn listed_parents_are_taken_in_turn_across_chunks() {
    let variation =
        Variation::new(Operator::Gaussian { sigma: vec![0.0; 3] }, 500, &[[0.0, 1e9]; 3]).unwrap();
    let (parents, mut children): (Vec<_>, _) = ((0..1500).map(f64::from).collect(), vec![0.0; 1500]);
    variation.emit(Parents::Listed(&parents), 0, &mut children).unwrap();
    assert_eq!(children, parents);
}

#[test]
fn an_impossible_allocation_is_an_error() {
    assert_eq!(memory::require("everything", 1 << 60), Err(Error::OutOfMemory("everything")));
    assert_eq!(memory::require("a little", 1 << 20), Ok(()));
}
