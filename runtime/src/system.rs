//! The real clock and the real source of randomness.

use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use midrun_core::secrets::Variables;
use midrun_core::time::{Millis, Timestamp};
use midrun_core::{Error, Result};

/// The wall clock.
pub fn now() -> Timestamp {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Timestamp(Millis::from(since_epoch).0)
}

/// The time since an owner began. Setting the wall clock does not move it, and nor does sleep.
#[derive(Clone, Copy)]
pub struct SteadyClock {
    began: Instant,
}

impl SteadyClock {
    pub fn start() -> Self {
        Self { began: Instant::now() }
    }

    pub fn now(self) -> Millis {
        self.began.elapsed().into()
    }

    /// The moment of this reading, unless it is too far off to be told.
    pub fn instant(self, reading: Millis) -> Option<Instant> {
        self.began.checked_add(Duration::from_millis(reading.0))
    }
}

pub fn entropy() -> Result<u64> {
    getrandom::u64().map_err(|error| Error::io("get random bits", error.to_string()))
}

/// This process's environment. A variable whose name is not text cannot be a secret's.
pub fn variables() -> Variables {
    let named = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, value.into_encoded_bytes()))
    };
    std::env::vars_os().filter_map(named).collect()
}
