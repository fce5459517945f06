//! Decides what runs in parallel, and lets the host stop long calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::{Scope, ThreadPool};

use crate::{Error, Result};

/// Below this much work, waking another thread costs more than it saves.
const SERIAL_NANOS: usize = 120_000;
/// Below this much work, a call ends before anyone misses it.
pub(crate) const PATIENT_NANOS: usize = 10_000_000;

/// What an embedding program lends to the kernels. Without one they use rayon's current pool.
pub struct Host {
    /// The threads that help the calling one, if any.
    pub helpers: fn() -> Option<Arc<ThreadPool>>,
    /// Asked on the calling thread during long calls.
    pub interrupted: fn() -> bool,
}

static HOST: OnceLock<Host> = OnceLock::new();

/// Only the first call has an effect.
pub fn set_host(host: Host) {
    HOST.get_or_init(|| host);
}

pub(crate) fn check_interrupt() -> Result<()> {
    if HOST.get().is_some_and(|host| (host.interrupted)()) { Err(Error::Interrupted) } else { Ok(()) }
}

/// How many threads may each build up a state in [`fold`].
pub(crate) fn threads() -> usize {
    match HOST.get() {
        Some(host) => (host.helpers)().map_or(1, |pool| pool.current_num_threads() + 1),
        None => rayon::current_num_threads(),
    }
}

/// Runs every task, and returns the state that each thread built up.
///
/// `nanos` is a rough cost of the whole on one core. Which thread gets which task is not fixed, so the
/// states must be merged in a way that does not depend on it.
pub(crate) fn fold<Task, State: Send>(
    tasks: impl Iterator<Item = Task> + Send,
    nanos: usize,
    init: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, Task) + Sync,
) -> Result<Vec<State>> {
    if nanos < SERIAL_NANOS {
        let mut state = init();
        tasks.for_each(|task| work(&mut state, task));
        return Ok(vec![state]);
    }
    let tasks = Mutex::new(tasks);
    let states = Mutex::new(Vec::new());
    let stopped = AtomicBool::new(false);
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = |polls: bool| {
        let mut state = None;
        while let Some(task) = next().filter(|_| !stopped.load(Ordering::Relaxed)) {
            work(state.get_or_insert_with(&init), task);
            if polls && check_interrupt().is_err() {
                stopped.store(true, Ordering::Relaxed);
            }
        }
        states.lock().unwrap_or_else(PoisonError::into_inner).extend(state);
    };
    // The caller works too: it starts at once, while the helpers are still waking.
    let polls = nanos > PATIENT_NANOS;
    match HOST.get().map(|host| (host.helpers)()) {
        Some(Some(pool)) => {
            pool.in_place_scope(|scope| share(scope, pool.current_num_threads(), &drain, polls))
        }
        Some(None) => drain(polls),
        None => rayon::in_place_scope(|scope| share(scope, rayon::current_num_threads() - 1, &drain, polls)),
    }
    if stopped.into_inner() {
        return Err(Error::Interrupted);
    }
    Ok(states.into_inner().unwrap_or_else(PoisonError::into_inner))
}

fn share<'a>(scope: &Scope<'a>, helpers: usize, drain: &'a (impl Fn(bool) + Sync), polls: bool) {
    for _ in 0..helpers {
        scope.spawn(|_| drain(false));
    }
    drain(polls);
}

/// [`fold`] without a state.
pub(crate) fn for_each<Task>(
    tasks: impl Iterator<Item = Task> + Send,
    nanos: usize,
    work: impl Fn(Task) + Sync,
) -> Result<()> {
    fold(tasks, nanos, || (), |(), task| work(task)).map(drop)
}
