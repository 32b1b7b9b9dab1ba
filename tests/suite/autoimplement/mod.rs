//! `autoimplement` and `worktree`, with real git and real gh. Only GitHub's server is a stand-in.

mod checks;
mod ci;
mod github;
mod graphql;
mod merging;
mod project;
mod start;
mod steering;
mod tokens;
mod tree;
