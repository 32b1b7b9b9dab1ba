//! How much a view reveals.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// IDs, order, state, actor types, hashes and short summaries.
    #[default]
    Private,
    /// Also prompts, whole values, session IDs and source details.
    Full,
}

impl Detail {
    pub(crate) fn reveal<T>(self, secret: impl FnOnce() -> T) -> Option<T> {
        (self == Self::Full).then(secret)
    }
}
