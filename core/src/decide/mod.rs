//! Every rule about what may happen next. A decision looks at a run and returns facts to record.
//!
//! | Question | Where it is decided |
//! |---|---|
//! | Is this caller a model, a person or a program? | `caller.rs` |
//! | May it change these settings, answer, or queue a follow-up? | [`command`] |
//! | Who may pause a run, and who may lift the pause? | `command/pause.rs` |
//! | Which step comes next, and what follows a turn or a crash? | [`owner`] |
//! | What becomes of a dead owner's children? | They are killed, in the runtime's `process/mod.rs` |
//! | Which message is sent next, and when may a follow-up go? | [`message_order`] |
//! | Who may start or restart a run? | [`launch`] |
//! | What does resuming do to a run's session, agent and pause? | [`takeover`] |
//! | What may be pruned or abandoned? | [`upkeep`] |

mod authority;
mod caller;
pub mod command;
mod decision;
mod interruption;
mod job;
pub mod launch;
pub mod message_order;
pub mod owner;
pub mod takeover;
pub mod upkeep;

pub use authority::{check_access, deny_to_models};
pub use caller::{Call, Caller, Evidence};
pub use decision::{Consequence, Decision, DecisionContext};
pub use job::{Exit, Job, JobEnd, JobId, ShellWork, Work};
