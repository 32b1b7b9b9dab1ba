//! Workflows written in Rust. The builder yields the same data as a file, so the `midrun` command can
//! steer and audit their runs without the program's code.

use std::time::Duration;

use midrun_core::json::{as_text, overlay};
use midrun_core::time::Millis;
use midrun_core::workflow::schema::Schema;
use schemars::{JsonSchema, schema_for};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{ActorType, Code, Error, Result, Workflow};

/// Builds a [`Workflow`]. The first node is the start.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    data: Value,
    /// The first mistake that the data cannot show.
    mistake: Option<String>,
}

impl Workflow {
    /// Starts building a workflow in code.
    pub fn builder(name: &str) -> Builder {
        Builder { data: json!({"name": name, "nodes": {}}), mistake: None }
    }
}

impl Builder {
    /// One line on what it does.
    pub fn description(self, text: &str) -> Self {
        self.with(json!({"description": text}))
    }

    /// How many node starts a run may make. The default is 100.
    pub fn max_steps(self, steps: u64) -> Self {
        self.with(json!({"max_steps": steps}))
    }

    /// Holds the run's input to the schema of `I`.
    pub fn input<I: JsonSchema>(self) -> Self {
        self.with(json!({"input": schema_for!(I)}))
    }

    /// Gives it settings, which start as `initial` and are held to the schema of `S`.
    pub fn settings<S: Serialize + JsonSchema>(self, initial: &S) -> Self {
        match serde_json::to_value(initial) {
            Ok(initial) => {
                self.with(json!({"settings": {"initial": initial, "schema": schema_for!(S)}}))
            }
            Err(error) => self.mistaken(format!("the initial settings are not JSON: {error}")),
        }
    }

    /// Grants authority over a path. What no rule grants is refused.
    pub fn rule(self, rule: Rule) -> Self {
        self.append("rules", rule.0)
    }

    /// Refuses any change for which the expression, over `before`, `after` and `actor`, is true.
    pub fn guard(self, refuse: &str, message: &str) -> Self {
        self.append("guards", json!({"refuse": refuse, "message": message}))
    }

    /// Adds a node.
    pub fn node(mut self, name: &str, node: Node) -> Self {
        if self.data.get("start").is_none() {
            self.data["start"] = name.into();
        }
        if self.data["nodes"].get(name).is_some() {
            return self.mistaken(format!("there are two nodes named `{name}`"));
        }
        self.data["nodes"][name] = node.data;
        match node.mistake {
            Some(mistake) => self.mistaken(format!("`{name}`: {mistake}")),
            None => self,
        }
    }

    /// Runs every check of `midrun check`.
    pub fn build(self) -> Result<Workflow> {
        match self.mistake {
            Some(mistake) => Err(Error::new(Code::InvalidWorkflow, mistake)),
            None => Workflow::parse(&format!("{:#}", self.data)),
        }
    }

    fn with(mut self, data: Value) -> Self {
        overlay(&mut self.data, data);
        self
    }

    fn append(mut self, list: &str, item: Value) -> Self {
        match &mut self.data["settings"][list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }

    fn mistaken(mut self, mistake: String) -> Self {
        self.mistake.get_or_insert(mistake);
        self
    }
}

/// Who may do what at a path of the settings, and below it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rule(Value);

impl Rule {
    /// A rule on this JSON Pointer that grants nothing yet.
    pub fn at(path: &str) -> Self {
        Self(json!({"path": path}))
    }

    /// Who may `test` it, and `copy` or `move` from it.
    pub fn read(self, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.grant("read", actors)
    }

    /// Who may add what is not there.
    #[expect(clippy::should_implement_trait, reason = "it is named after the permission")]
    pub fn add(self, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.grant("add", actors)
    }

    /// Who may remove it.
    pub fn remove(self, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.grant("remove", actors)
    }

    /// Who may overwrite it.
    pub fn replace(self, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.grant("replace", actors)
    }

    /// Who may add, remove and replace.
    pub fn write(self, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.grant("write", actors)
    }

    fn grant(mut self, permission: &str, actors: impl IntoIterator<Item = ActorType>) -> Self {
        self.0[permission] = actors.into_iter().map(|actor| json!(actor)).collect();
        self
    }
}

/// One step of a workflow. Templates and expressions are the same as in a file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Node {
    kind: &'static str,
    data: Value,
    mistake: Option<String>,
}

impl Node {
    /// Calls the function [registered](crate::Midrun::action) under this name.
    pub fn action(call: &str) -> Self {
        Self::new("action", json!({"call": call}))
    }

    /// Prompts the agent, and takes its final reply as the output.
    pub fn agent(prompt: &str) -> Self {
        Self::new("agent", json!({"prompt": prompt}))
    }

    /// Prompts the agent for a submission that fits the schema of `O`.
    pub fn agent_for<O: JsonSchema>(prompt: &str) -> Self {
        Self::agent(prompt).option("output", schema_for!(O))
    }

    /// Runs a program with these arguments, each a template.
    pub fn shell<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new("shell", json!({"run": Vec::from_iter(arguments)}))
    }

    /// Evaluates an expression, or a map or list whose string leaves are expressions.
    pub fn compute(expressions: impl Into<Value>) -> Self {
        Self::new("compute", expressions.into())
    }

    /// Goes to the node that `target` names for the expression's value. `target` is called once for
    /// each variant of `E`, so a `match` in it makes the compiler check that the route is exhaustive.
    ///
    /// ```compile_fail,E0004
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// enum Merge { Allow, Forbid, Ask }
    ///
    /// midrun::Node::route("settings.merge", |merge| match merge {
    ///     Merge::Allow => "merge",
    ///     Merge::Forbid => "done",
    /// });
    /// ```
    pub fn route<E: JsonSchema + DeserializeOwned>(
        expression: &str,
        target: impl Fn(E) -> &'static str,
    ) -> Self {
        Self::new("route", expression.into()).cases(target)
    }

    /// Sends a notice to the conversation.
    pub fn notify(template: &str) -> Self {
        Self::new("notify", template.into())
    }

    /// Waits for a person's answer. See [`Self::cases`] and [`Self::option`].
    pub fn checkpoint(prompt: &str) -> Self {
        Self::new("checkpoint", json!({"prompt": prompt}))
    }

    /// Runs another workflow, given by name or path.
    pub fn include(workflow: &str) -> Self {
        Self::new("include", json!({"workflow": workflow}))
    }

    /// Fails the workflow with this reason.
    pub fn fail(template: &str) -> Self {
        Self::new("fail", template.into())
    }

    /// Branches on a checkpoint's answer or an include's exit, as [`Self::route`] does on a value.
    pub fn cases<E: JsonSchema + DeserializeOwned>(
        mut self,
        target: impl Fn(E) -> &'static str,
    ) -> Self {
        let schema = Schema::new(schema_for!(E).into());
        let case = |value: Value| {
            let name = as_text(&value);
            let variant = serde_json::from_value(value).ok()?;
            Some((name, target(variant)))
        };
        let values = schema.choices(&schema.source);
        match values.and_then(|values| values.into_iter().map(case).collect()) {
            Some(cases) => self.data["cases"] = cases,
            None => {
                let name = E::schema_name();
                self.mistake = Some(format!("{name} is not a bool or an enum of unit variants"));
            }
        }
        self
    }

    /// The input of an action or include, written like [`Self::compute`].
    pub fn input(self, expressions: impl Into<Value>) -> Self {
        self.option("input", expressions)
    }

    /// Lets an action or shell step run again, unasked, if a crash interrupted it.
    pub fn repeatable(self) -> Self {
        self.option("repeatable", true)
    }

    /// Environment variables that this action, shell or agent step needs, and that other steps must not
    /// get. They are masked in every output. `NAME?` is optional.
    pub fn secrets<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.option("secrets", Value::from_iter(names))
    }

    /// Sets any key of the node's body, such as a checkpoint's `deadline` or a shell step's `env`.
    pub fn option(mut self, key: &str, value: impl Into<Value>) -> Self {
        // The keys of a `compute` node's body are its output's, and no options.
        if self.kind != "compute" && self.data[self.kind].is_object() {
            self.data[self.kind][key] = value.into();
        } else {
            self.mistake = Some(format!("a {} node has no `{key}`", self.kind));
        }
        self
    }

    /// The node after this one succeeds. Without one, the workflow ends here.
    pub fn next(self, node: &str) -> Self {
        self.beside("next", node)
    }

    /// The node after this one fails.
    pub fn on_failure(self, node: &str) -> Self {
        self.beside("on_failure", node)
    }

    /// The node after this one times out.
    pub fn on_timeout(self, node: &str) -> Self {
        self.beside("on_timeout", node)
    }

    /// Bounds the step's active time.
    pub fn timeout(self, limit: Duration) -> Self {
        self.beside("timeout", &Millis::from(limit).to_string())
    }

    fn new(kind: &'static str, body: Value) -> Self {
        Self { kind, data: Value::from_iter([(kind, body)]), mistake: None }
    }

    fn beside(mut self, key: &str, value: &str) -> Self {
        self.data[key] = value.into();
        self
    }
}
