#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("not enough memory for {0}")]
    OutOfMemory(&'static str),
    /// The host asked a long call to stop. Nothing was changed.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// The number of rows in a row-major batch.
pub(crate) fn count_rows<T>(name: &str, values: &[T], width: usize) -> Result<usize> {
    ensure!(width > 0 && values.len().is_multiple_of(width), "{name} must have {width} values a row");
    Ok(values.len() / width)
}

pub(crate) fn check_size<T>(name: &str, values: &[T], rows: usize, width: usize) -> Result<()> {
    ensure!(rows.checked_mul(width) == Some(values.len()), "{name} must have {rows} rows of {width}");
    Ok(())
}
