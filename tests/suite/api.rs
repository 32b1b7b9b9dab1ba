//! The Rust API, with the command line as the other process.

use std::time::Duration;

use midrun::ActorType::{Controller as Bot, Human};
use midrun::{
    CancellationToken, Code, Context, Fact, Midrun, Node, Rule, RunId, Settle, Status, Workflow,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Settings {
    region: String,
    mode: Mode,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// A documented variant gives the schema another shape.
    Dry,
    Live,
}

fn workflow(first: Node) -> Workflow {
    Workflow::builder("typed")
        .settings(&Settings { region: "eu".into(), mode: Mode::Dry })
        .rule(Rule::at("/region").replace([Bot]))
        .rule(Rule::at("/mode").replace([Human]))
        .node("work", first.next("gate").on_failure("report").on_timeout("report"))
        .node(
            "gate",
            Node::route("settings.mode", |mode| match mode {
                Mode::Dry => "report",
                Mode::Live => "live",
            }),
        )
        .node("live", Node::compute(json!(["outputs.work", "settings.region"])))
        .node("report", Node::compute("results.work"))
        .build()
        .unwrap()
}

/// An action that announces itself, and returns once `release` or its own token is cancelled.
fn holding(
    sandbox: &Sandbox,
    started: UnboundedSender<Value>,
    release: CancellationToken,
) -> Midrun {
    Midrun::open(sandbox.db()).unwrap().action("hold", move |context: Context<Settings, Option<u8>>| {
        let (started, release) = (started.clone(), release.clone());
        async move {
            context.progress("phase", "holding")?;
            started.send(json!([context.effect_key(), context.input()])).unwrap();
            tokio::select! {
                () = release.cancelled() => {}
                () = context.cancellation().cancelled() => started.send("cancelled".into()).unwrap(),
            }
            midrun::Result::<_>::Ok(context.settings().region.clone())
        }
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_owns_a_run_that_a_controller_and_the_command_line_steer() {
    let (sandbox, (started, mut starts), release) =
        (Sandbox::new(), unbounded_channel(), CancellationToken::new());
    let (sender, mut messages) = unbounded_channel();
    let midrun = holding(&sandbox, started, release.clone())
        .on_message(move |message| sender.send(message.text.clone()).unwrap());
    let run =
        midrun.create(&workflow(Node::action("hold").input("3 + 4")), json!({})).await.unwrap();
    let (mut events, owner) =
        (midrun.subscribe(&run), tokio::spawn(midrun.resume(&run).into_future()));
    assert_eq!(starts.recv().await.unwrap()[1], 7);

    let (bot, set) = (
        midrun.controller("bot"),
        |path: &str, value: &str| json!([{"op": "replace", "path": path, "value": value}]),
    );
    assert_eq!(
        bot.change_settings(&run, "a", set("/mode", "live")).await.unwrap_err().code(),
        Code::NotPermitted
    );
    assert_eq!(
        bot.change_settings(&run, "a", set("/region", "us")).expect(1).await.unwrap_err().code(),
        Code::StaleChangeNumber
    );
    assert!(
        !bot.change_settings(&run, "a", set("/region", "us")).scope("root").await.unwrap().repeated
    );
    assert!(
        bot.change_settings(&run, "a", set("/region", "us")).scope("root").await.unwrap().repeated
    );
    let dropped = bot.queue_follow_up(&run, "b", "Dropped.").await.unwrap().id;
    assert_eq!(
        midrun
            .controller("other")
            .remove_follow_up(&run, "c", dropped.clone())
            .await
            .unwrap_err()
            .code(),
        Code::NotPermitted
    );
    bot.remove_follow_up(&run, "c", dropped).await.unwrap();
    bot.queue_follow_up(&run, "d", "Kept.").await.unwrap();

    // This process owns the run, so a command that it started would count as the run's session.
    sandbox.refused(As::Human, &format!("set /mode=live --run {run}"), "not-permitted");
    let detached = format!(
        "(setsid sh -c 'sleep 0.1; exec 2<>\"$TTY\"; midrun set /mode=live --run {run}; touch set' >/dev/null 2>&1 &)"
    );
    let terminal = terminal::Terminal::new();
    sandbox.program("sh").args(["-c", &detached]).env("TTY", terminal.name()).status().unwrap();
    let _device = terminal.device();
    terminal.reply_until(|| sandbox.has("set"), terminal::AGREEING);
    eventually("progress", || {
        sandbox.ok(&format!("status --run {run}"))["progress"]["phase"] == "holding"
    });
    release.cancel();

    assert_eq!(*owner.await.unwrap().unwrap().output.unwrap(), json!(["eu", "us"]));
    assert_eq!((messages.recv().await.unwrap().as_str(), messages.len()), ("Kept.", 0));
    let mut changers = Vec::new();
    while let Some(record) = events.next().await.unwrap() {
        changers.extend(
            matches!(record.event.fact, Fact::SettingsChanged(_))
                .then_some(record.event.actor.kind),
        );
    }
    assert_eq!(changers, [Bot, Human]);
    assert_eq!(midrun.settings::<Settings>(&run).await.unwrap().region, "us");
    midrun.audit(&run).await.unwrap();
    sandbox.ok("audit");
}

#[tokio::test]
async fn an_owner_without_the_action_says_so_and_leaves_the_run_resumable() {
    let sandbox = Sandbox::new();
    let midrun = Midrun::open(sandbox.db()).unwrap();
    let run = midrun.create(&workflow(Node::action("deploy")), json!({})).await.unwrap();
    assert_contains(
        &sandbox.exits(3, As::Controller, &format!("resume --run {run}"))["reason"],
        "action `deploy`",
    );
    assert_contains(midrun.resume(&run).await.unwrap().reason.unwrap(), "action `deploy`");
    let midrun = midrun.action("deploy", |_: Context| async { std::io::Result::Ok(1) });
    assert_eq!(midrun.resume(&run).await.unwrap().status, Status::Completed);
}

#[tokio::test]
async fn a_panic_an_error_or_a_timeout_ends_only_its_step() {
    async fn misbehave(context: Context<Value, String>) -> Result<(), &'static str> {
        match context.input().as_str() {
            "panic" => panic!("at the {}", context.node()),
            "error" => Err("it went wrong"),
            _ => std::future::pending().await,
        }
    }
    let sandbox = Sandbox::new();
    let midrun = Midrun::open(sandbox.db()).unwrap().action("misbehave", misbehave);
    for (how, limit, error) in [
        ("'panic'", 60_000, "panicked: at the work"),
        ("'error'", 60_000, "it went wrong"),
        ("1", 60_000, "its input does not fit"),
        ("'hang'", 5, "it ran for 5ms"),
    ] {
        let node = Node::action("misbehave").input(how).timeout(Duration::from_millis(limit));
        let run = midrun.create(&workflow(node), json!({})).await.unwrap();
        assert_contains(&midrun.resume(&run).await.unwrap().output.unwrap()["error"], error);
    }
}

#[tokio::test]
async fn parking_and_cancelling_reach_the_action_and_a_retry_keeps_its_key() {
    let (sandbox, (started, mut starts), park) =
        (Sandbox::new(), unbounded_channel(), CancellationToken::new());
    let midrun = holding(&sandbox, started, CancellationToken::new());
    let run = midrun.create(&workflow(Node::action("hold")), json!({})).await.unwrap();
    let owner = tokio::spawn(midrun.resume(&run).park_on(&park).into_future());
    let first = starts.recv().await.unwrap();
    park.cancel();
    assert_eq!(
        (starts.recv().await.unwrap(), owner.await.unwrap().unwrap().status),
        ("cancelled".into(), Status::Paused)
    );

    let owner = tokio::spawn(midrun.resume(&run).settle(Settle::Retry).into_future());
    assert_eq!(starts.recv().await.unwrap(), first);
    midrun.controller("bot").cancel(&run, "stop").await.unwrap();
    assert_eq!(
        (starts.recv().await.unwrap(), owner.await.unwrap().unwrap().status),
        ("cancelled".into(), Status::Cancelled)
    );
}

#[test]
fn a_built_workflow_is_checked_like_a_file() {
    let error =
        Workflow::builder("w").node("a", Node::compute("outputs.b").next("c")).build().unwrap_err();
    assert_eq!(
        error.diagnostics().iter().map(|it| &it.message).collect::<Vec<_>>(),
        ["unknown name `outputs.b`", "unknown node `c`"]
    );
    let error =
        Workflow::builder("w").node("a", Node::route("1", |_: String| "a")).build().unwrap_err();
    assert_contains(error, "not a bool or an enum");
}

async fn steer(midrun: &Midrun, run: &RunId, key: String) {
    let patch = json!([{"op": "replace", "path": "/region", "value": key}]);
    midrun.controller("bot").change_settings(run, &key, patch).await.unwrap();
}

#[tokio::test]
async fn a_change_that_must_wait_for_the_lock_leaves_its_thread_free() {
    let sandbox = Sandbox::new();
    let midrun = Midrun::open(sandbox.db()).unwrap();
    let run = midrun.create(&workflow(Node::action("hold")), json!({})).await.unwrap();
    for n in 0..20 {
        steer(&midrun, &run, n.to_string()).await;
    }
    let holder = sandbox.tamper();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    tokio::join!(steer(&midrun, &run, "last".into()), async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        drop(holder);
    });
    assert_eq!(midrun.settings::<Settings>(&run).await.unwrap().region, "last");
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_never_pause_do_not_grow_the_write_ahead_log() {
    let sandbox = Sandbox::new();
    let midrun = Midrun::open(sandbox.db()).unwrap();
    let run = midrun.create(&workflow(Node::action("hold")), json!({})).await.unwrap();
    let writers = (0..4).map(|writer| {
        let (own, run, log) =
            (Midrun::open(sandbox.db()).unwrap(), run.clone(), sandbox.path("state/midrun.db-wal"));
        async move {
            for n in 0..400 {
                steer(&own, &run, format!("{writer}/{n}")).await;
                assert!(log.metadata().unwrap().len() < 8 << 20);
            }
        }
    });
    writers.collect::<tokio::task::JoinSet<()>>().join_all().await;
    assert_eq!(sandbox.ok(&format!("settings --run {run}"))["changeNumber"], 1600);
}
