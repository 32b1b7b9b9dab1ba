//! A typed workflow, steered by a controller while it runs.

use std::time::Duration;

use midrun::ActorType::{Controller, Human};
use midrun::{Context, Fact, Midrun, Node, Rule, Workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Settings {
    rollout: Rollout,
    replicas: u8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Rollout {
    Canary,
    Everywhere,
}

async fn build(context: Context<Settings>) -> midrun::Result<String> {
    context.progress("phase", "compiling")?;
    tokio::time::sleep(Duration::from_millis(500)).await;
    Ok("app-0.5.0".into())
}

async fn deploy(context: Context<Settings, String>) -> midrun::Result<String> {
    // A real deployment would pass `context.effect_key()` as its idempotency key.
    Ok(format!(
        "{} on {} replicas by {}",
        context.input(),
        context.settings().replicas,
        context.node()
    ))
}

fn workflow() -> midrun::Result<Workflow> {
    let deployment = Node::action("deploy").input("outputs.build");
    Workflow::builder("release")
        .settings(&Settings { rollout: Rollout::Everywhere, replicas: 3 })
        .rule(Rule::at("/rollout").replace([Human, Controller]))
        .rule(Rule::at("/replicas").replace([Human]))
        .node("build", Node::action("build").repeatable().next("choose"))
        .node(
            "choose",
            Node::route("settings.rollout", |rollout| match rollout {
                Rollout::Canary => "canary",
                Rollout::Everywhere => "everywhere",
            }),
        )
        .node("canary", deployment.clone())
        .node("everywhere", deployment)
        .build()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let midrun = Midrun::open(folder.path().join("midrun.db"))?
        .action("build", build)
        .action("deploy", deploy)
        .on_message(|message| println!("message:  {}", message.text));
    let run = midrun.create(&workflow()?, json!({})).await?;

    let steer = async {
        let mut events = midrun.subscribe(&run);
        while events
            .next()
            .await?
            .is_some_and(|record| !matches!(record.event.fact, Fact::StepStarted { .. }))
        {}

        let bot = midrun.controller("release-bot");
        let set = |path, value| json!([{"op": "replace", "path": path, "value": value}]);
        println!(
            "changed:  {}",
            bot.change_settings(&run, "go-canary", set("/rollout", json!("canary"))).await?
        );
        if let Err(refusal) =
            bot.change_settings(&run, "scale-up", set("/replicas", json!(50))).await
        {
            println!("refused:  {refusal}");
        }
        bot.queue_follow_up(&run, "announce", "Announce 0.5.0.").await
    };
    let (status, _) = tokio::try_join!(midrun.resume(&run).into_future(), steer)?;

    println!("{}: {}", status.status, status.output.unwrap_or_default());
    Ok(midrun.audit(&run).await?)
}
