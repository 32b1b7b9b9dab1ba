//! The folder that each step works in.

use midrun_core::log::fact::{Host, TurnEnd};

use crate::trial::*;

/// An include with a `cwd`, around these nodes.
fn inside(cwd: &str, nodes: &str) -> String {
    include("", nodes).replacen("include: {", &format!("include: {{cwd: {cwd}, "), 1)
}

#[test]
fn a_folder_is_taken_from_that_of_the_enclosing_include() {
    for (own, expected) in [("", "tree/2"), ("cwd: web", "tree/2/web"), ("cwd: /srv", "/srv")] {
        let agent = format!("a: {{agent: {{prompt: Work., {own}}}}}");
        let inner = format!("a: {{{}}}", inside("'{{ 1 + 1 }}'", &agent));
        let trial = Trial::new(agent_command(), "", &format!("a: {{{}}}", inside("tree", &inner)));
        assert_eq!(trial.run().agent_cwd, expected, "{agent}");
    }
}

#[test]
fn only_an_agent_that_cannot_be_started_there_is_told_the_folder() {
    for (host, told) in [(Host::Connected, true), (Host::Terminal, true), (agent_command(), false)]
    {
        let mut trial = Trial::new(host.clone(), "", "a: {agent: {prompt: Work., cwd: tree}}");
        assert_eq!(trial.send().contains("in the folder /tree,"), told, "{host:?}");
    }
}

#[test]
fn a_continued_run_keeps_its_folders() {
    let nodes = "a: {agent: {prompt: Work., cwd: web}, next: b}, b: {shell: {run: [make]}}";
    let mut trial = Trial::new(agent_command(), "", &format!("a: {{{}}}", inside("tree", nodes)));
    trial.send();
    trial.end_turn(TurnEnd::Settled, "Done.");
    trial.advance();
    trial.exit(1);
    trial.restart_keeping_work();
    assert_eq!(trial.run().frame().cwd, "tree");
    assert_eq!(trial.run().agent_cwd, "tree/web");
}
