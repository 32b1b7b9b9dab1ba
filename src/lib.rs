//! Durable workflows for coding agents that can be steered while they run.
//!
//! A [`Workflow`] comes from a file or a [`Builder`]. [`Midrun`] saves runs of it in one SQLite file
//! and executes them, calling your [actions](Midrun::action). A [`Controller`] changes a run's
//! settings and queues follow-ups meanwhile, under the workflow's rules. So can the `midrun` command,
//! from any other process.
//!
//! ```
//! use midrun::{ActorType::Controller, Context, Midrun, Node, Rule, Status, Workflow};
//! use serde_json::json;
//!
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Settings {
//!     region: String,
//! }
//!
//! async fn deploy(context: Context<Settings>) -> std::io::Result<String> {
//!     Ok(format!("deployed to {}", context.settings().region))
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?; let path = folder.path().join("midrun.db");
//! let workflow = Workflow::builder("release")
//!     .settings(&Settings { region: "eu".into() })
//!     .rule(Rule::at("/region").replace([Controller]))
//!     .node("deploy", Node::action("deploy"))
//!     .build()?;
//!
//! let midrun = Midrun::open(path)?.action("deploy", deploy);
//! let run = midrun.create(&workflow, json!({})).await?;
//!
//! let patch = json!([{"op": "replace", "path": "/region", "value": "us"}]);
//! midrun.controller("release-bot").change_settings(&run, "move-to-us", patch).await?;
//!
//! let status = midrun.resume(&run).await?;
//! assert_eq!(status.status, Status::Completed);
//! assert_eq!(*status.output.unwrap(), "deployed to us");
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod builder;
mod catalog;
mod config;
mod connection;
mod context;
mod controller;
mod engine;
mod environment;
mod events;
mod resume;
mod workflow;

pub use builder::{Builder, Node, Rule};
pub use catalog::Catalog;
#[doc(hidden)]
pub use config::UserConfig;
pub use context::Context;
pub use controller::{ChangeSettings, Controller};
pub use engine::Midrun;
#[doc(hidden)]
pub use environment::existing_folder;
#[doc(hidden)]
pub use environment::observe;
pub use environment::{current_folder, default_store_path};
pub use events::Events;
pub use midrun_app::tool::Listing;
pub use midrun_core::decide::command::Settle;
pub use midrun_core::log::fact::{self, Fact};
pub use midrun_core::log::{
    Actor, ActorType, Event, FollowUpId, NodePath, Proof, Record, RequestId, RunId, ScopeId,
    Signature,
};
pub use midrun_core::message::{MessageKind, Outgoing as Message};
pub use midrun_core::run::{FollowUpState, Status};
pub use midrun_core::{Code, Diagnostic, Error, Hash, Result};
pub use midrun_projections::{ChangeReceipt, FollowUpReceipt, StatusView};
pub use midrun_runtime::CancellationToken;
pub use midrun_runtime::driver::Wait;
pub use resume::Resume;
pub use workflow::Workflow;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
