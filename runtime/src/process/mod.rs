//! Child processes that cannot outlive their step or their owner.

mod capture;
mod nursery;
mod tree;

pub use nursery::{Echo, Nursery, Program};
pub use tree::{Child, Processes, reap};

/// One of a child's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    Stderr,
}
