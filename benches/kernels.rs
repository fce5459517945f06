//! `cargo bench`: each kernel at the size that `make bench` races it at.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use qdfast_core::archive::{
    Admission, Archive, Batch, Contest, Culling, Dominance, Grid, Keeping, Layout, Partition, Proximity,
    Scale, Thresholds, spread_centroids,
};
use qdfast_core::arm::{self, Arm, Damage, FEATURES, Fault, JOINTS};
use qdfast_core::diversity::pure_diversity;
use qdfast_core::gradients::Branching;
use qdfast_core::meta::{Database, FeatureMap, Kind, rebuild, select_cover};
use qdfast_core::points::{Metric, Points};
use qdfast_core::search::{Problem, Search};
use qdfast_core::variation::{Operator, Variation};
use qdfast_core::{density, random, shapes};
use rand::RngExt;

const PIXELS: usize = 64 * 64;

fn uniform(key: u64, count: usize, low: f64, high: f64) -> Vec<f64> {
    let mut stream = random::stream(key, 0);
    (0..count).map(|_| stream.random_range(low..high)).collect()
}

fn shapes_and_diversity(bench: &mut Criterion) {
    let (radii, offsets) = (uniform(0, 4096 * 8, 0.1, 1.0), uniform(1, 4096 * 8, -0.78, 0.78));
    let genes: Vec<_> = radii
        .chunks(8)
        .zip(offsets.chunks(8))
        .flat_map(|(radii, offsets)| [radii, offsets].concat())
        .collect();
    let (mut images, mut scores) = (vec![0; 4096 * PIXELS], vec![0.0; 4096]);
    shapes::rasterize(&genes, 64, &mut images).unwrap();
    bench
        .bench_function("rasterize 4096", |b| b.iter(|| shapes::rasterize(&genes, 64, &mut images).unwrap()));
    bench.bench_function("symmetry 4096", |b| {
        b.iter(|| shapes::symmetry(&images, 64, 64, &mut scores).unwrap())
    });
    let mut counts = vec![0; 4096 * 3];
    bench.bench_function("parts and holes 4096", |b| {
        b.iter(|| shapes::topology(&images, 64, 64, &mut counts).unwrap())
    });
    bench.bench_function("pure diversity, 512 bitmaps", |b| {
        b.iter(|| {
            pure_diversity(&Points::from_flags(Metric::Hamming, PIXELS, &images[..512 * PIXELS])).unwrap()
        })
    });
    let reals = uniform(2, 512 * 64, 0.0, 1.0);
    for metric in [Metric::Minkowski(0.1), Metric::Euclidean] {
        bench.bench_function(&format!("pure diversity, 512 x 64, {metric:?}"), |b| {
            b.iter(|| pure_diversity(&Points::from_reals(metric, 64, &reals)).unwrap())
        });
    }
}

fn position_grid() -> Archive {
    let cells = Partition::Grid(Grid::new(&[64, 64], Scale::linear(&[[0.0, 1.0]; 2])).unwrap());
    Archive::with_cells(JOINTS, 0, cells, Thresholds::default()).unwrap()
}

fn archives(bench: &mut Criterion) {
    let layout = Layout::new(16, 16, 0);
    let voronoi = Archive::voronoi(layout, Culling::new(512, Metric::Euclidean), None).unwrap();
    let values = uniform(0, 1 << 22, 0.0, 1.0);
    let groups = |objectives, is_noisy| {
        let keeping = Keeping { objectives, front_size: 32, is_noisy, labels: Vec::new() };
        Archive::with_groups(JOINTS, 0, position_grid().partition().unwrap().clone(), keeping).unwrap()
    };
    let neighbours =
        |contest, count| Archive::with_neighbours(Layout::new(16, 2, 0), contest, count, None).unwrap();
    let proximity = Proximity { admission: Admission::Threshold(0.02, None), competes: true };
    for (name, mut archive, rows) in [
        ("proximity add 540", neighbours(Contest::Proximity(proximity), 15), 540),
        (
            "dominated novelty add 540 to 1024",
            neighbours(Contest::Dominance(Dominance { capacity: 1024 }), 3),
            540,
        ),
        ("voronoi add 32 to 512", voronoi, 32),
        ("grid add 400", position_grid(), 400),
        ("fronts of two objectives add 400", groups(2, false), 400),
        ("noisy grid add 400", groups(1, true), 400),
    ] {
        let Layout { solution_dim, objectives, measure_dim, .. } = archive.layout();
        let mut batches =
            values.chunks_exact(rows * (solution_dim + measure_dim + objectives)).cycle().map(|values| {
                let (objective, rest) = values.split_at(rows * objectives);
                let (solution, measures) = rest.split_at(rows * solution_dim);
                Batch { solution, objective, measures, extra: &[] }
            });
        bench.bench_function(name, |b| b.iter(|| archive.add(batches.next().unwrap()).unwrap()));
    }
    bench.bench_function("hypervolume of 1000 points in 3 objectives", |b| {
        b.iter(|| qdfast_core::pareto::hypervolume(&values[..3000], &[0.0; 3]).unwrap())
    });
    bench.bench_function("density of 540 among 10000", |b| {
        b.iter(|| density::log_density(&values[..20_000], &values[20_000..21_080], 2).unwrap())
    });
    let branching =
        Branching { bounds: &[[0.0, 1.0]; 100], units: &[0.1; 100], normalises: true, directions: 3 };
    let (origins, mut children) = ((&values[..27_000], &values[..81_000]), vec![0.0; 27_000]);
    bench.bench_function("branch from 270 of 100 genes", |b| {
        b.iter(|| branching.branch(origins, &values[..810], 0, &mut children).unwrap())
    });
    bench.bench_function("spread 1000 centroids in 2 measures", |b| {
        b.iter(|| spread_centroids(1000, 2, 0).unwrap())
    });

    let lattice = Variation::new(Operator::Lattice { steps: 40.0, rate: 0.125 }, 400, &[[0.0, 1.0]; JOINTS]);
    let mut search =
        Search { seed: 0, variations: vec![lattice.ok()], x0: Some(vec![0.5; JOINTS]), ..Search::default() };
    let mut archive = position_grid();
    bench.bench_function("MAP-Elites on the arm, 100 x 400", |b| {
        b.iter(|| search.run(&mut archive, &Arm::Position, 100, Duration::MAX).unwrap())
    });
}

fn arm_and_maps(bench: &mut Criterion) {
    const POSES: usize = 100_000;
    let (mut objective, mut features) = (vec![0.0; POSES], vec![0.0; POSES * FEATURES]);
    let new_database = || Database::new(JOINTS, FEATURES, 1_000_000, 5000).unwrap();
    let (mut database, mut poses) = (new_database(), Vec::new());
    for key in 0..18 {
        poses = uniform(key, POSES * JOINTS, 0.0, 1.0);
        Arm::AllFeatures.evaluate(&poses, &mut objective, &mut features).unwrap();
        database.add(&poses, &objective, &features).unwrap();
    }
    bench.bench_function("arm 100000", |b| {
        b.iter(|| Arm::AllFeatures.evaluate(&poses, &mut objective, &mut features).unwrap())
    });
    bench.bench_function("database add 100000", |b| {
        b.iter(|| new_database().add(&poses, &objective, &features).unwrap())
    });
    let kinds = [
        ("nonlinear", Kind::Nonlinear { hidden: 10 }, 182, -1.0),
        ("linear", Kind::Linear, 56, 0.0),
        ("selection", Kind::Selection, 56, 0.0),
    ];
    for (name, kind, genes, low) in kinds {
        let map = |key| FeatureMap::new(kind, FEATURES, 4, &uniform(key, genes, low, 1.0)).unwrap();
        let maps: Vec<_> = (0..5).map(map).collect();
        bench.bench_function(&format!("{name} map of 100000"), |b| {
            b.iter(|| maps[0].measures(&features).unwrap())
        });
        bench.bench_function(&format!("rebuild 5 {name} maps from 10^6"), |b| {
            b.iter(|| rebuild(&database, &maps, &[8; 4]).unwrap())
        });
    }

    let damages: Vec<_> =
        (0..160).map(|at| Damage::new(at % JOINTS, Fault::Offset(at as f64 / 80.0 - 1.0)).unwrap()).collect();
    let mut reached = vec![0; 4096 * damages.len()];
    arm::reached_targets(&poses[..4096 * JOINTS], &damages, &mut reached).unwrap();
    bench.bench_function("meta-fitness of 330", |b| {
        b.iter(|| arm::mean_spread(&poses[..330 * JOINTS], &damages[72..88]).unwrap())
    });
    bench.bench_function("damage test of 4096", |b| {
        b.iter(|| arm::reached_targets(&poses[..4096 * JOINTS], &damages, &mut reached).unwrap())
    });
    bench.bench_function("cover 512 of 4096", |b| {
        b.iter(|| select_cover(&reached, damages.len(), &[0.0; 4096], 512, 0.4).unwrap())
    });
}

criterion_group! {
    name = kernels;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = shapes_and_diversity, archives, arm_and_maps
}
criterion_main!(kernels);
