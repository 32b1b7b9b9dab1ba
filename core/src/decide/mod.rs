//! Every rule about what may happen next. A decision looks at a run and returns facts to record.
//!
//! | Question | Where it is decided |
//! |---|---|
//! | Is this caller a model, a person or a program? | `caller.rs` |
//! | May it change these settings, answer, or queue a follow-up? | [`command`] |
//! | What must a person confirm or sign? | [`consent`] |
//! | Who may pause a run, and who may lift the pause? | `command/pause.rs` |
//! | Which step comes next, and what follows a turn or a crash? | [`owner`] |
//! | What becomes of a dead owner's children? | They are killed, in the runtime's `process/mod.rs` |
//! | Which message is sent next, and when may a follow-up go? | [`message_order`] |
//! | Who may start or restart a run? | [`launch`] |
//! | When does a model's run begin paused? | [`standing`], and `owner/vetting.rs` for code that it chose |
//! | What does resuming do to a run's session, agent and pause? | [`takeover`] |
//! | What may be pruned or abandoned? | [`upkeep`] |
//! | Who may erase a text from history? | [`redaction`] |

mod authority;
mod call;
mod caller;
pub mod command;
pub mod consent;
mod decision;
mod interruption;
mod job;
pub mod launch;
pub mod message_order;
pub mod owner;
mod proposal;
pub mod redaction;
pub mod standing;
pub mod takeover;
pub mod upkeep;

pub use authority::{check_access, deny_to_models, deny_to_sessions, require_person};
pub use call::Call;
pub use caller::{AGENT_MARKERS, Caller, Evidence};
pub use decision::{Consequence, Decision, DecisionContext};
pub use job::{Exit, Job, JobEnd, JobId, ShellWork, Work};
pub use proposal::Proposal;
