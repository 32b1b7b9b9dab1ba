//! The state of a run, and the reducer that builds it from events.
//!
//! The state stays bounded however long the log grows. It is saved only in snapshots, which can be
//! made again, so changing these types does not change the log's format.

mod agent;
mod evolve;
mod evolve_steps;
mod frame;
mod kept_work;
mod outbox;
mod pause;
mod scopes;
mod state;
mod status;

pub use agent::Abilities;
pub use frame::{Frame, NodeState, Scope};
pub use outbox::{
    DeliveryState, FollowUp, FollowUpState, InFlight, Message, Outbox, Stage, StepEnded,
};
pub use pause::{ActivePause, LiftedBy};
pub use state::{Attempt, Ended, Position, RestartPoint, Run, StandingRoute};
pub use status::{Clock, Phase, Status};
