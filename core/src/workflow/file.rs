//! The types of a workflow file. Their comments become the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json;
use crate::log::ActorType;
use crate::log::fact::{NodeKind, Outcome};
use crate::text::{clip, list};
use crate::time::Millis;
use crate::workflow::Secret;
use crate::workflow::schema::Schema;
use crate::workflow::settings::Settings;
use crate::workflow::template::{Computed, Expr, Template};

/// A midrun workflow.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    /// Where an editor finds this schema. midrun ignores it.
    #[serde(rename = "$schema")]
    pub editor_schema: Option<String>,
    /// The name that runs are listed under.
    pub name: String,
    /// One line for `midrun list`.
    pub description: Option<String>,
    /// A JSON Schema for the run's input. Its defaults are filled in.
    pub input: Option<Schema>,
    /// How many node starts a run may make. The default is 100.
    #[schemars(range(min = 1))]
    pub max_steps: Option<u64>,
    pub settings: Option<Settings>,
    /// The first node.
    pub start: String,
    /// The nodes, by name.
    pub nodes: BTreeMap<String, Node>,
}

/// One step: exactly one body, and its edges.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// A note for readers.
    pub description: Option<String>,
    agent: Option<Agent>,
    shell: Option<Shell>,
    action: Option<Action>,
    /// An expression, or a map or list whose string leaves are expressions.
    #[serde(default, deserialize_with = "crate::json::present")]
    #[schemars(with = "Option<Computed>", skip_serializing_if = "Option::is_none")]
    compute: Option<Computed>,
    /// An expression whose value picks one of `cases`.
    route: Option<Expr>,
    /// A template for a notice to the conversation.
    notify: Option<Template>,
    checkpoint: Option<Checkpoint>,
    include: Option<Include>,
    /// A template for the reason with which the workflow fails.
    fail: Option<Template>,
    /// The node after this one succeeds. With no edge, the workflow ends here.
    pub next: Option<String>,
    /// The next node for each value of a route, answer to a checkpoint, or exit of an include.
    #[serde(default)]
    pub cases: BTreeMap<String, String>,
    /// The next node when no case matches.
    pub default: Option<String>,
    /// The node after this one fails.
    pub on_failure: Option<String>,
    /// The node after this one times out.
    pub on_timeout: Option<String>,
    /// The name of this ending, for the `cases` of a parent's include.
    pub exit: Option<String>,
    /// Active time allowed, such as `10m`, or `none`. Agent steps default to `1h`.
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Timeout>,
}

/// A prompt for the conversation's agent.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// A template.
    pub prompt: Template,
    /// A JSON Schema for the submission. Without one, the turn's final reply is the output.
    pub output: Option<Schema>,
    /// A template for the folder to work in, relative to the workflow's own.
    pub cwd: Option<Template>,
    /// Environment variables that only the steps which list them get, and that are masked in every output. `NAME?` is optional.
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
}

/// A command. Give either `run` or `script`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    /// The program and its arguments, each a template. No shell sees them.
    #[schemars(with = "Option<Vec<Scalar>>")]
    pub run: Option<Vec<Template>>,
    /// Literal text for `sh -e`, or for the program that its `#!` line names. It is never a template: pass values through `env`.
    pub script: Option<String>,
    /// Environment variables, each a template.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>", skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Template>,
    /// A template for standard input.
    pub stdin: Option<Template>,
    /// A template for the folder to run in, relative to the workflow's own.
    pub cwd: Option<Template>,
    /// Environment variables that only the steps which list them get, and that are masked in every output. `NAME?` is optional.
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
    /// Make the parsed standard output the step's output.
    #[serde(default)]
    pub json: bool,
    /// Run it again, unasked, if a crash interrupted it.
    #[serde(default)]
    pub repeatable: bool,
}

/// A function registered through the Rust API.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// The name that it was registered under.
    pub call: String,
    /// Its input, written like `compute`.
    pub input: Option<Computed>,
    /// Environment variables that only the steps which list them get, and that are masked in every output. `NAME?` is optional.
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
    /// Call it again, unasked, if a crash interrupted it.
    #[serde(default)]
    pub repeatable: bool,
}

/// A question that the run waits on.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// A template.
    pub prompt: Template,
    /// Who may answer. The default is `[human]`.
    pub by: Option<Vec<ActorType>>,
    /// A JSON Schema for the answer, where there are no `cases`.
    pub answer: Option<Schema>,
    /// A template for how long to wait by the wall clock, such as `1h`.
    pub deadline: Option<Template>,
    /// The answer once the deadline has passed. Without one, the step times out.
    #[serde(default, deserialize_with = "crate::json::present")]
    #[schemars(with = "Option<Value>", skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// Another workflow, run as one step.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Include {
    /// A name, or a path relative to this file.
    pub workflow: String,
    /// Its input, written like `compute`.
    pub input: Option<Computed>,
    /// Laid over its initial settings, and written like `compute`.
    pub settings: Option<Computed>,
    /// A template for the folder of everything inside it, relative to this workflow's own.
    pub cwd: Option<Template>,
}

/// Where text is wanted, a number or boolean stands for its spelling.
struct Scalar;

impl JsonSchema for Scalar {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number", "boolean"]})
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Timeout(String);

impl Timeout {
    pub fn limit(&self) -> Result<Option<Millis>, String> {
        if self.0 == "none" { Ok(None) } else { self.0.parse().map(Some) }
    }
}

/// What a node does.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    Agent(&'a Agent),
    Shell(&'a Shell),
    Action(&'a Action),
    Compute(&'a Computed),
    Route(&'a Expr),
    Notify(&'a Template),
    Checkpoint(&'a Checkpoint),
    Include(&'a Include),
    Fail(&'a Template),
}

impl Body<'_> {
    pub fn kind(self) -> NodeKind {
        match self {
            Self::Agent(_) => NodeKind::Agent,
            Self::Shell(_) => NodeKind::Shell,
            Self::Action(_) => NodeKind::Action,
            Self::Compute(_) => NodeKind::Compute,
            Self::Route(_) => NodeKind::Route,
            Self::Notify(_) => NodeKind::Notify,
            Self::Checkpoint(_) => NodeKind::Checkpoint,
            Self::Include(_) => NodeKind::Include,
            Self::Fail(_) => NodeKind::Fail,
        }
    }
}

/// A way out of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge<'a> {
    Next,
    Case(&'a str),
    Default,
    OnFailure,
    OnTimeout,
}

impl<'a> Edge<'a> {
    /// The edge's key in the file, or its case.
    pub fn label(self) -> &'a str {
        match self {
            Self::Next => "next",
            Self::Case(case) => case,
            Self::Default => "default",
            Self::OnFailure => "on_failure",
            Self::OnTimeout => "on_timeout",
        }
    }
}

impl Node {
    pub(super) fn bodies(&self) -> impl Iterator<Item = Body<'_>> {
        [
            self.agent.as_ref().map(Body::Agent),
            self.shell.as_ref().map(Body::Shell),
            self.action.as_ref().map(Body::Action),
            self.compute.as_ref().map(Body::Compute),
            self.route.as_ref().map(Body::Route),
            self.notify.as_ref().map(Body::Notify),
            self.checkpoint.as_ref().map(Body::Checkpoint),
            self.include.as_ref().map(Body::Include),
            self.fail.as_ref().map(Body::Fail),
        ]
        .into_iter()
        .flatten()
    }

    /// # Panics
    /// If the node has no body, which no node of a [`Definition`](super::Definition) does.
    pub fn body(&self) -> Body<'_> {
        self.bodies().next().expect("a definition's nodes have bodies")
    }

    /// The schema that an agent step's output must fit, if it has one.
    pub fn output_schema(&self) -> Option<&Schema> {
        self.agent.as_ref()?.output.as_ref()
    }

    pub fn edges(&self) -> impl Iterator<Item = (Edge<'_>, &str)> {
        let next = self.next.as_deref().map(|to| (Edge::Next, to));
        let cases = self.cases.iter().map(|(case, to)| (Edge::Case(case), to.as_str()));
        let rest = [
            (Edge::Default, &self.default),
            (Edge::OnFailure, &self.on_failure),
            (Edge::OnTimeout, &self.on_timeout),
        ];
        let rest = rest.into_iter().filter_map(|(edge, to)| Some((edge, to.as_deref()?)));
        next.into_iter().chain(cases).chain(rest)
    }

    /// Whether success ends the node's workflow.
    pub fn is_ending(&self) -> bool {
        self.fail.is_none()
            && self.next.is_none()
            && self.cases.is_empty()
            && self.default.is_none()
    }

    /// Where the run goes after this outcome. Without a target, the workflow ends.
    pub fn target(&self, outcome: Outcome, case: Option<&str>) -> Option<&str> {
        match outcome {
            Outcome::Ok | Outcome::Skipped => case
                .and_then(|case| self.cases.get(case))
                .or(self.default.as_ref())
                .or(self.next.as_ref()),
            Outcome::Failed => self.on_failure.as_ref(),
            Outcome::TimedOut => self.on_timeout.as_ref(),
        }
        .map(String::as_str)
    }
}

impl Checkpoint {
    pub fn answerers(&self) -> &[ActorType] {
        self.by.as_deref().unwrap_or(&[ActorType::Human])
    }

    /// Checks an answer, and returns the case that it picks if the node has cases.
    pub fn accept(&self, node: &Node, answer: &Value) -> Result<Option<String>, String> {
        if let Some(schema) = &self.answer {
            schema.validate(answer)?;
        }
        if node.cases.is_empty() {
            return Ok(None);
        }
        let case = json::as_text(answer);
        if !node.cases.contains_key(&case) {
            return Err(format!(
                "`{}` is not one of: {}",
                clip(&case, 60),
                list(node.cases.keys())
            ));
        }
        Ok(Some(case))
    }
}
