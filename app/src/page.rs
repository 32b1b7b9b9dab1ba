//! Part of a long list.

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub rows: Vec<T>,
    /// The list goes on beyond these rows.
    pub has_more: bool,
}

impl<T> Page<T> {
    /// The first `limit` rows. One row more is enough to tell whether the list goes on.
    pub fn first(mut rows: Vec<T>, limit: usize) -> Self {
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        Self { rows, has_more }
    }

    /// The latest `limit` of rows that were collected newest first, put back in order of time.
    pub(crate) fn latest(newest_first: Vec<T>, limit: usize) -> Self {
        let mut page = Self::first(newest_first, limit);
        page.rows.reverse();
        page
    }
}
