//! The private thread pool, Ctrl-C, and calls without the GIL.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, ReentrantMutex};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use qdfast_core::parallel::{Host, set_host};
use qdfast_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::to_python;

/// How long a native call may go without looking at Python's signals.
pub const PATIENCE: Duration = Duration::from_millis(50);

struct Threads {
    /// Counts the calling thread.
    wanted: Option<usize>,
    /// With the process that started it: a forked child has none of its threads.
    pool: Option<(u32, Arc<ThreadPool>)>,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { wanted: None, pool: None });

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    static INTERRUPT: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

impl Threads {
    fn count(&mut self) -> usize {
        *self.wanted.get_or_insert_with(|| {
            let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
            asked
                .filter(|&count| count > 0)
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
        })
    }
}

fn helpers() -> Option<Arc<ThreadPool>> {
    let mut threads = THREADS.lock();
    let (count, process) = (threads.count() - 1, std::process::id());
    // Dropping an inherited pool would signal threads that do not exist.
    std::mem::forget(threads.pool.take_if(|(owner, _)| *owner != process));
    threads.pool.take_if(|(_, pool)| pool.current_num_threads() != count);
    if threads.pool.is_none() && count > 0 {
        let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("qdfast-{index}"));
        threads.pool = Some((process, Arc::new(pool.build().ok()?)));
    }
    threads.pool.as_ref().map(|(_, pool)| pool.clone())
}

fn interrupted() -> bool {
    if LAST_POLL.get().is_some_and(|last| last.elapsed() < PATIENCE) {
        return false;
    }
    LAST_POLL.set(Some(Instant::now()));
    Python::attach(|py| py.check_signals()).map_err(|error| INTERRUPT.set(Some(error))).is_err()
}

pub fn become_host() {
    set_host(Host { helpers, interrupted });
}

/// What the signal handler raised.
pub fn take_interrupt() -> PyErr {
    INTERRUPT.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

#[pyfunction]
pub fn set_num_threads(count: usize) {
    THREADS.lock().wanted = Some(count.max(1));
}

#[pyfunction]
pub fn get_num_threads() -> usize {
    THREADS.lock().count()
}

/// Runs core code with the GIL released. A panic, which would be a bug, becomes an ordinary exception.
pub fn released<T: Send>(py: Python<'_>, call: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let result = py.detach(|| std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)));
    result
        .map_err(|_| PyRuntimeError::new_err("a bug in qdfast's core; please report it"))?
        .map_err(to_python)
}

/// A value that Python threads take turns on.
pub struct Shared<T>(ReentrantMutex<RefCell<T>>);

impl<T: Send> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(ReentrantMutex::new(RefCell::new(value)))
    }

    /// Only call this without the GIL, or two threads could wait for each other.
    pub fn lock<R>(&self, call: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let guard = self.0.lock();
        let busy =
            |_| Error::Invalid("a signal handler cannot use the object whose call it interrupted".into());
        call(&mut *guard.try_borrow_mut().map_err(busy)?)
    }

    /// For a read that takes nanoseconds. It keeps the GIL, unless it has to wait for its turn.
    pub fn peek<R: Send>(&self, py: Python<'_>, read: impl Fn(&T) -> R + Sync) -> PyResult<R> {
        let found = self.0.try_lock().and_then(|guard| guard.try_borrow().ok().map(|value| read(&value)));
        found.map_or_else(|| self.with(py, |value| Ok(read(value))), Ok)
    }

    pub fn with<R: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut T) -> Result<R> + Send,
    ) -> PyResult<R> {
        released(py, || self.lock(call))
    }
}
