//! Given a run, when a caller's or the owner's command, then these facts. No store, process or clock is involved.

mod commands;
mod delivery;
mod folders;
mod messages;
mod steps;
mod trial;
