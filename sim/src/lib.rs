//! Checks that replaying cannot make: a reference model that predicts every reply, and a simulator
//! that runs the real core, commit path and driver under faults. A seed reproduces any run.

pub mod model;
pub mod plan;
pub mod rig;
pub mod tally;
mod witness;
pub mod world;
