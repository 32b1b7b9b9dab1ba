//! Everything that can be known to be wrong with a well-shaped workflow before it runs.

mod bodies;
mod checker;
mod edges;
mod names;
mod settings;

use checker::Checker;

use super::Workflow;
use super::problem::Problems;
use crate::json::child;
use crate::text::{is_identifier, list};

const KINDS: &str = "agent, shell, action, compute, route, notify, checkpoint, include, fail";

/// `children` gives the workflow that an `include` node mounts, if it could be loaded.
pub fn workflow<'a>(
    workflow: &'a Workflow,
    children: &dyn Fn(&str) -> Option<&'a Workflow>,
    problems: &'a mut Problems,
) {
    let mut checker = Checker { workflow, problems };
    if workflow.name.trim().is_empty() || workflow.name.len() > crate::limits::NAME.max {
        checker.problems.at_value("/name", "the name is empty or too long", "use a word or two");
    }
    if workflow.max_steps == Some(0) {
        checker.problems.at_value("/max_steps", "`max_steps` allows no step", "use 1 or more");
    }
    checker.schema("/input", workflow.input.as_ref());
    checker.settings();
    checker.graph();
    for (name, node) in &workflow.nodes {
        let at = child("/nodes", name);
        if !is_identifier(name) || name.len() > 128 {
            let hint = "use letters, digits and `_`, so that templates can write `outputs.NAME`";
            checker.problems.at_key(&at, format!("`{name}` is not an identifier"), hint);
        }
        match node.bodies().collect::<Vec<_>>()[..] {
            [body] => {
                checker.body(&at, node, body, children(name));
                checker.edges(&at, node, body, children(name));
            }
            [] => checker.problems.at_key(
                &at,
                format!("`{name}` does nothing"),
                format!("give it one of: {KINDS}"),
            ),
            ref several => {
                let kinds = list(several.iter().map(|body| body.kind()));
                checker.problems.at_key(
                    &at,
                    format!("`{name}` has several bodies: {kinds}"),
                    "make each a node",
                );
            }
        }
    }
}
