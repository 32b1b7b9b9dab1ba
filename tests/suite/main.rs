//! Black-box tests: the real binary, real SQLite and real Pi, in a cleared environment.

mod agent;
mod api;
mod audit;
mod authority;
mod autoimplement;
mod builtins;
mod check;
mod checkpoints;
mod crashes;
mod damage;
mod forgery;
mod history;
mod host;
mod includes;
mod lifecycle;
mod limits;
mod long_reads;
mod manual;
mod outsider;
mod pi;
mod real_agents;
mod settings;
mod shell;
mod support;
mod views;
