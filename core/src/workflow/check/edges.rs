//! Edges: that they lead somewhere, and that every way out of a node has one.

use std::collections::BTreeSet;

use super::checker::Checker;
use crate::json::{as_text, child};
use crate::log::fact::NodeKind;
use crate::text::{list, suggest};
use crate::workflow::template::Expr;
use crate::workflow::{Body, Edge, Node, Workflow};

impl Checker<'_> {
    pub fn graph(&mut self) {
        self.targets_exist();
        self.nodes_are_reachable();
    }

    fn targets_exist(&mut self) {
        let nodes = &self.workflow.nodes;
        let mut targets = vec![("/start".to_owned(), self.workflow.start.as_str())];
        for (name, node) in nodes {
            for (edge, to) in node.edges() {
                targets.push((pointer(&child("/nodes", name), edge), to));
            }
        }
        // Each suggestion looks at every node, so their number is bounded.
        for (at, to) in targets.iter().filter(|(_, to)| !nodes.contains_key(*to)).take(100) {
            let hint = suggest(to, nodes.keys().map(String::as_str));
            self.problems.at_value(at, format!("unknown node `{to}`"), hint);
        }
    }

    fn nodes_are_reachable(&mut self) {
        let workflow = self.workflow;
        let reached: BTreeSet<&str> =
            workflow.reachable().into_iter().map(|(name, _)| name).collect();
        if reached.is_empty() {
            // The start is unknown, which has been reported, and would make everything unreachable.
            return;
        }
        for name in workflow.nodes.keys().filter(|name| !reached.contains(name.as_str())) {
            let hint = "add an edge to it, or remove it";
            self.problems.at_key(&child("/nodes", name), format!("`{name}` is unreachable"), hint);
        }
    }

    pub fn edges(&mut self, at: &str, node: &Node, body: Body<'_>, included: Option<&Workflow>) {
        let kind = body.kind();
        let branches = !node.cases.is_empty() || node.default.is_some();
        for (edge, _) in node.edges() {
            let key = if let Edge::Case(_) = edge { "cases" } else { edge.label() };
            let hint = match (kind, edge) {
                (NodeKind::Fail, _) => "a `fail` node ends its workflow",
                (_, Edge::OnFailure | Edge::OnTimeout) => continue,
                (NodeKind::Route, Edge::Next) => "write `default`",
                (_, Edge::Next) if branches => "use either `next` or `cases`",
                (_, Edge::Next) | (NodeKind::Route | NodeKind::Include, _) => continue,
                (NodeKind::Checkpoint, Edge::Case(_)) => continue,
                (NodeKind::Checkpoint, _) => "a default answer goes inside `checkpoint`",
                _ => "follow it with a `route` node",
            };
            self.problems.at_key(
                &child(at, key),
                format!("this {kind} node cannot have `{key}`"),
                hint,
            );
        }
        if node.exit.is_some() && !node.is_ending() {
            let hint = "`exit` belongs on a node with no `next` or `cases`";
            self.problems.at_key(&child(at, "exit"), "this node is not an ending", hint);
        }
        match (body, included) {
            (Body::Route(_), _) if !branches => {
                self.problems.at_key(at, "a route needs `cases`", "add them beside `route`")
            }
            (Body::Route(expr), _) => {
                if let Some(values) = self.choices(expr) {
                    self.cases_cover(at, node, "value", &values);
                }
            }
            (Body::Include(_), Some(included)) if branches => {
                self.cases_cover_exits(at, node, included)
            }
            _ => {}
        }
    }

    fn cases_cover_exits(&mut self, at: &str, node: &Node, included: &Workflow) {
        let endings = || included.nodes.iter().filter(|(_, ending)| ending.is_ending());
        let exits = endings().filter_map(|(_, ending)| ending.exit.clone()).collect();
        self.cases_cover(at, node, "exit", &exits);
        if node.default.is_none()
            && let Some((name, _)) = endings().find(|(_, ending)| ending.exit.is_none())
        {
            let message = format!("`{}` can end at `{name}`, which names no exit", included.name);
            let hint = "give it an `exit`, or add `default` here";
            self.problems.at_key(&child(at, "cases"), message, hint);
        }
    }

    /// The node's cases must be exactly the `possible` ones, unless `default` takes the rest.
    fn cases_cover(&mut self, at: &str, node: &Node, what: &str, possible: &BTreeSet<String>) {
        let missing = possible.iter().filter(|case| !node.cases.contains_key(*case));
        let missing = list(missing.map(|case| format!("`{case}`")));
        if !missing.is_empty() && node.default.is_none() {
            let message = format!("no case for the {what} {missing}");
            self.problems.at_key(&child(at, "cases"), message, "add a case, or `default`");
        }
        for case in node.cases.keys().filter(|case| !possible.contains(*case)) {
            let hint = suggest(case, possible.iter().map(String::as_str));
            self.problems.at_key(
                &pointer(at, Edge::Case(case)),
                format!("`{case}` is not a possible {what}"),
                hint,
            );
        }
    }

    /// The values of a route that is a plain name, if a schema lists them.
    fn choices(&self, expr: &Expr) -> Option<BTreeSet<String>> {
        let mut path = expr.source().trim().split('.');
        let schema = match path.next()? {
            "settings" => self.workflow.settings.as_ref()?.schema.as_ref()?,
            "input" => self.workflow.input.as_ref()?,
            "outputs" => match self.workflow.nodes.get(path.next()?)?.bodies().next()? {
                Body::Agent(agent) => agent.output.as_ref()?,
                Body::Checkpoint(checkpoint) => checkpoint.answer.as_ref()?,
                _ => return None,
            },
            _ => return None,
        };
        Some(schema.choices(schema.member(path)?)?.iter().map(as_text).collect())
    }
}

fn pointer(node_at: &str, edge: Edge<'_>) -> String {
    match edge {
        Edge::Case(case) => child(&child(node_at, "cases"), case),
        other => child(node_at, other.label()),
    }
}
