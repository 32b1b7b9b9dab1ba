//! Given a run, when a command or a duty, then these facts. No store, process or clock is involved.

mod commands;
mod delivery;
mod folders;
mod messages;
mod steps;
mod trial;
