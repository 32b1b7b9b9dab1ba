//! Starts shell and action steps, and reports their ends.

use std::path::Path;
use std::sync::Arc;

use midrun_core::decide::{JobEnd, ShellWork, Work};
use midrun_core::log::fact::Step;
use midrun_core::run::Run;

use crate::driver::Report;
use crate::process::Program;
use crate::resources::{Resources, Stopper};
use crate::step_secrets::StepSecrets;
use crate::{ActionCall, Actions, ProgressReporter};
use midrun_core::decide::Job;

pub fn start(
    resources: &Arc<Resources>,
    actions: Option<&Actions>,
    run: &Run,
    job: Job,
    secrets: StepSecrets,
) -> Stopper {
    let (stop, stopper) = resources.stop_token();
    let id = job.id();
    let shared = resources.clone();
    let Job { step, effect_key, work, .. } = job;
    match work {
        Work::Shell(work) => {
            let program = program(resources, run, &step, effect_key, work, secrets);
            resources.tasks.spawn(async move {
                let end = match shared.supervisor.run(program, &stop, || {}).await {
                    Ok(exit) => JobEnd::Exited(exit),
                    Err(error) => JobEnd::Failed(error.message().into()),
                };
                shared.report(Report::JobEnded { job: id, end });
            });
        }
        Work::Action { call: name, input, settings } => {
            let actions = actions.cloned().expect("the driver starts only the actions that it has");
            let progress = ProgressReporter::new(id.clone(), resources.reports.clone());
            let call = ActionCall {
                run: run.id.clone(),
                step,
                effect_key,
                input,
                settings,
                secrets: secrets.own,
                cancelled: stop,
                progress,
            };
            resources.tasks.spawn(async move {
                let end = actions.call(&name, call).await;
                shared.report(Report::JobEnded { job: id, end });
            });
        }
    }
    stopper
}

fn program(
    resources: &Resources,
    run: &Run,
    step: &Step,
    effect_key: String,
    work: ShellWork,
    secrets: StepSecrets,
) -> Program {
    let ShellWork { argv, script_file, mut env, stdin, cwd, stdout_bytes } = work;
    env.insert("MIDRUN_EFFECT_KEY".into(), effect_key);
    env.insert("MIDRUN_NODE".into(), step.node.to_string());
    env.insert("MIDRUN_REQUEST".into(), run.request(step).to_string());
    Program {
        argv,
        script_file,
        variables: resources.child_variables(run, env, secrets.withheld),
        masked: secrets.masked,
        cwd: Path::new(&run.folder).join(cwd),
        stdin,
        stdout_bytes,
    }
}
