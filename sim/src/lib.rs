//! Checks that replaying cannot make: a reference [`model`] that predicts every reply, and a simulated
//! [`world`] that runs the real application, store and driver under faults. A seed reproduces any run.
//!
//! Both generate a [`plan`] and [`request`]s, and put them to the real engine through a [`rig`].

mod machine;
pub mod model;
mod operation;
pub mod plan;
pub mod request;
pub mod rig;
pub mod tally;
pub mod user;
pub mod workflow;
pub mod world;
