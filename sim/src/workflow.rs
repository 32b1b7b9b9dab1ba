//! Writes a plan as a workflow file, and loads that.

use midrun_core::workflow::{Definition, File, Finder, load};
use serde_json::{Value, json};

use crate::plan::{Kind, MAX_STEPS, Plan};

/// With `timed`, agents and jobs have timeouts, and checkpoints have deadlines.
pub fn definition(plan: &Plan, timed: bool) -> Definition {
    let mut nodes = json!({node_name(plan.end()): {"compute": "settings"}});
    for index in 0..plan.end() {
        nodes[node_name(index)] = node(plan, index, timed);
    }
    let root = json!({
        "name": "root",
        "input": {"type": "object"},
        "max_steps": MAX_STEPS,
        "settings": settings(),
        "start": node_name(0),
        "nodes": nodes,
    });
    load(&file("root", &root), &Included).unwrap_or_else(|error| panic!("{error}"))
}

pub fn node_name(index: usize) -> String {
    format!("n{index}")
}

fn node(plan: &Plan, index: usize, timed: bool) -> Value {
    let kind = plan.kind(index);
    let next = node_name(index + 1);
    let other = plan.other(index).map(node_name);
    let other_case = other.clone().unwrap_or(node_name(plan.end()));
    let mut node = match kind {
        Kind::Agent => {
            json!({"agent": {"prompt": "{{ settings }}", "output": {"type": "integer"}, "secrets": ["TOKEN"]}})
        }
        Kind::Job { repeatable } => {
            json!({"action": {"call": "job", "input": "visits", "repeatable": repeatable, "secrets": ["TOKEN"]}})
        }
        Kind::Compute => json!({"compute": "run.changeNumber ~ 'x' * 150"}),
        Kind::Notify => json!({"notify": "Hello."}),
        Kind::Broken => json!({"compute": "input.missing"}),
        Kind::Include { scoped: true } => json!({"include": {"workflow": "scoped"}}),
        Kind::Include { scoped: false } => json!({"include": {"workflow": "bare"}}),
        Kind::Route => {
            json!({"route": "settings.locked", "cases": {"false": next, "true": other_case}})
        }
        Kind::Checkpoint => json!({
            "checkpoint": {"prompt": "Well?", "by": ["human", "controller"]},
            "cases": {"yes": next, "no": other_case},
        }),
    };
    if node.get("cases").is_none() {
        node["next"] = json!(next);
        node["on_failure"] = json!(other);
    }
    match kind {
        Kind::Agent | Kind::Job { .. } if timed => {
            node["timeout"] = json!("20m");
            node["on_timeout"] = json!(other);
        }
        Kind::Checkpoint if timed => {
            node["checkpoint"]["deadline"] = json!("30m");
            if other.is_some() {
                node["checkpoint"]["default"] = json!("no");
            }
        }
        _ => {}
    }
    node
}

fn settings() -> Value {
    let all = ["session", "human", "controller"];
    json!({
        "initial": {"locked": false, "note": 0, "unruled": 0},
        "schema": {"properties": {"locked": {"type": "boolean"}}},
        "rules": [{"path": "/locked", "replace": all}, {"path": "/note", "write": all}],
        "guards": [{"refuse": "actor.type != 'human' and before.locked and not after.locked"}],
    })
}

fn file(name: &str, data: &Value) -> File {
    File { identity: name.into(), label: name.into(), bytes: data.to_string().into() }
}

/// Finds the workflows that `Kind::Include` names.
struct Included;

impl Finder for Included {
    fn find(&self, name: &str, _: &File) -> midrun_core::Result<File> {
        let ask =
            json!({"checkpoint": {"prompt": "Go on?", "by": ["session", "human", "controller"]}});
        let settings = (name == "scoped").then(settings);
        Ok(file(
            name,
            &json!({"name": name, "settings": settings, "start": "ask", "nodes": {"ask": ask}}),
        ))
    }
}
