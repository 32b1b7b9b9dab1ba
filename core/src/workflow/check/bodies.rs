//! What each kind of node asks of its body.

use super::checker::Checker;
use crate::json::child;
use crate::log::ActorType;
use crate::text::is_identifier;
use crate::time::Millis;
use crate::workflow::script::shell_of;
use crate::workflow::{Body, Checkpoint, Include, Node, Shell, Workflow};

impl Checker<'_> {
    pub fn body(
        &mut self,
        node_at: &str,
        node: &Node,
        body: Body<'_>,
        included: Option<&Workflow>,
    ) {
        let at = &child(node_at, body.kind());
        match body {
            Body::Agent(agent) => {
                self.names(&child(at, "prompt"), &agent.prompt);
                self.schema(&child(at, "output"), agent.output.as_ref());
                self.optional_names(&child(at, "cwd"), agent.cwd.as_ref());
            }
            Body::Shell(shell) => self.shell(at, shell),
            Body::Action(action) => self.computed(&child(at, "input"), action.input.as_ref()),
            Body::Compute(computed) => self.computed(at, Some(computed)),
            Body::Route(expr) => self.names(at, expr),
            Body::Notify(template) | Body::Fail(template) => self.names(at, template),
            Body::Checkpoint(checkpoint) => self.checkpoint(at, node, checkpoint),
            Body::Include(include) => self.include(at, include, included),
        }
        self.secrets(&child(at, "secrets"), body);
        self.timeout(&child(node_at, "timeout"), node, body);
    }

    fn secrets(&mut self, at: &str, body: Body<'_>) {
        for (index, secret) in body.secrets().iter().enumerate() {
            let at = &child(at, index);
            let name = secret.name();
            if !is_identifier(name) {
                let hint = "give only its name, such as NPM_TOKEN, or NPM_TOKEN? if it is optional";
                self.problems.at_value(at, "not a variable name", hint);
            } else if matches!(body, Body::Shell(shell) if shell.env.contains_key(name)) {
                let message = format!("`{name}` is in `env` too, where its value is no secret");
                self.problems.at_value(at, message, "remove one of them");
            }
        }
    }

    fn timeout(&mut self, at: &str, node: &Node, body: Body<'_>) {
        match node.timeout.as_ref().map(|timeout| timeout.limit()) {
            Some(Err(why)) => self.problems.at_value(at, why, "give it a unit, or write `none`"),
            Some(Ok(Some(_))) if !body.kind().is_effectful() => self.problems.at_key(
                at,
                format!("`timeout` does not apply to {} nodes", body.kind()),
                "it bounds agent, shell and action steps; a checkpoint takes `deadline`",
            ),
            _ => {}
        }
    }

    fn shell(&mut self, at: &str, shell: &Shell) {
        match (&shell.run, &shell.script) {
            (Some(arguments), None) if !arguments.is_empty() => {
                for (index, argument) in arguments.iter().enumerate() {
                    self.names(&format!("{at}/run/{index}"), argument);
                }
            }
            (None, Some(script)) => self.script(&child(at, "script"), script),
            _ => self.problems.at_key(
                at,
                "a shell step needs one of `run` and `script`",
                "write `run: [program, argument]` or `script: text for sh`",
            ),
        }
        let runs_in_a_shell = shell.script.as_deref().and_then(shell_of).is_some();
        for (name, value) in &shell.env {
            let at = child(&child(at, "env"), name);
            if name.is_empty() || name.contains(['=', '\0']) {
                self.problems.at_key(&at, "not a variable name", "use letters, digits and `_`");
            } else if !is_identifier(name) && runs_in_a_shell {
                let hint = "use letters, digits and `_`, or start the program with `run`";
                self.problems.at_key(&at, format!("a shell drops the variable `{name}`"), hint);
            }
            self.names(&at, value);
        }
        self.optional_names(&child(at, "stdin"), shell.stdin.as_ref());
        self.optional_names(&child(at, "cwd"), shell.cwd.as_ref());
    }

    fn checkpoint(&mut self, at: &str, node: &Node, checkpoint: &Checkpoint) {
        self.names(&child(at, "prompt"), &checkpoint.prompt);
        self.schema(&child(at, "answer"), checkpoint.answer.as_ref());
        let by = checkpoint.answerers();
        let nothing_ends_it = by.is_empty() && checkpoint.deadline.is_none();
        if by.contains(&ActorType::Policy) || nothing_ends_it {
            let hint = "list some of session, human and controller, or set a `deadline`";
            self.problems.at_value(
                &child(at, "by"),
                "`by` does not say who can end this wait",
                hint,
            );
        }
        if let Some(deadline) = &checkpoint.deadline {
            self.names(&child(at, "deadline"), deadline);
            if let Some(Err(why)) = deadline.literal().map(str::parse::<Millis>) {
                self.problems.at_value(&child(at, "deadline"), why, "give it a unit");
            }
        }
        let at = &child(at, "default");
        match checkpoint.default.as_ref().map(|answer| checkpoint.accept(node, answer)) {
            Some(Err(why)) => self.problems.at_value(at, why, "the default must be a valid answer"),
            Some(_) if checkpoint.deadline.is_none() => {
                self.problems.at_key(at, "a `default` is used only after a `deadline`", "add one");
            }
            _ => {}
        }
    }

    fn include(&mut self, at: &str, include: &Include, included: Option<&Workflow>) {
        self.computed(&child(at, "input"), include.input.as_ref());
        self.computed(&child(at, "settings"), include.settings.as_ref());
        self.optional_names(&child(at, "cwd"), include.cwd.as_ref());
        let Some(included) = included else { return };
        if include.settings.is_some() && included.settings.is_none() {
            let message = format!("`{}` declares no settings", included.name);
            self.problems.at_key(&child(at, "settings"), message, "pass the value as `input`");
        }
        if include.input.is_none()
            && let Err(error) = included.check_input(serde_json::json!({}))
        {
            self.problems.at_key(at, error.message(), "add `input`");
        }
    }
}
