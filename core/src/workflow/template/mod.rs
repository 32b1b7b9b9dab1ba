//! Templates and expressions. They are minijinja's, made strict and bounded.
//!
//! Each is parsed, and then rewritten so that its operators and filters go through our
//! own: those give the right value or an error, and charge for their work.

mod budget;
mod convert;
mod error;
mod expression;
mod filters;
mod lint;
mod names;
mod operators;
mod program;
mod reads;
mod rewrite;
mod text;
mod value_limits;

pub use budget::Budget;
pub use expression::{Computed, Expr};
pub use lint::Lint;
pub use names::{Names, Shared};
pub use program::Rendered;
pub use reads::Reads;
pub use text::Template;
