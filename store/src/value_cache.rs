//! The parsed values that were used most lately.

use std::sync::Arc;

use lru::LruCache;
use midrun_core::Hash;
use serde_json::Value;

/// The most that the text of the values may add up to, apart from the latest.
const CAPACITY_BYTES: usize = 8 << 20;

pub struct ValueCache {
    /// Each value, with the size of its text.
    values: LruCache<Hash, (Arc<Value>, usize)>,
    bytes: usize,
}

impl ValueCache {
    pub fn new() -> Self {
        Self { values: LruCache::unbounded(), bytes: 0 }
    }

    pub fn get(&mut self, hash: Hash) -> Option<Arc<Value>> {
        self.values.get(&hash).map(|(value, _)| value.clone())
    }

    /// Adds a value that is not in the cache.
    pub fn insert(&mut self, hash: Hash, value: Arc<Value>, bytes: usize) {
        while self.bytes > CAPACITY_BYTES
            && let Some((_, (_, freed))) = self.values.pop_lru()
        {
            self.bytes -= freed;
        }
        self.values.put(hash, (value, bytes));
        self.bytes += bytes;
    }
}
