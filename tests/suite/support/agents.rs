//! The real agents, from the pinned install, each set up to use a scripted model and nothing else.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::model::Model;
use super::{ROOT, Sandbox};

/// Something that `scripts/test` installs, by its path in the repository.
pub fn installed(path: &str) -> PathBuf {
    let path = Path::new(ROOT).join(path);
    assert!(path.exists(), "{} is missing. scripts/test installs it", path.display());
    path
}

/// Puts the agent on the sandbox's `PATH`. Only its login and its model are configured: what it may
/// do is left to its command line.
pub fn install(sandbox: &Sandbox, agent: &str, model: &Model) {
    let url = &model.url;
    let variables = match agent {
        "claude" => format!(
            "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"
        ),
        "codex" => configure_codex(sandbox, url),
        "gemini" => configure_gemini(sandbox, url),
        "opencode" => configure_opencode(sandbox, url),
        "pi" => configure_pi(sandbox, url),
        other => panic!("there is no set-up for {other}"),
    };
    let folder = if agent == "pi" { "pi" } else { "tests/agents" };
    let program = installed(&format!("{folder}/node_modules/.bin/{agent}"));
    let node = installed("pi/node_modules/node/bin");
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    sandbox.install(
        agent,
        &format!(
            "PATH='{}':$PATH TMPDIR='{}' {variables} exec '{}' \"$@\"",
            node.display(),
            sandbox.path("tmp").display(),
            program.display()
        ),
    );
}

/// Agents try to reach their makers' servers whatever they are told, so they run only with no way out.
pub fn assert_offline() {
    let devices = fs::read_to_string("/proc/net/route").unwrap();
    assert_eq!(
        devices.lines().skip(1).count(),
        0,
        "run this through scripts/offline, as scripts/test does"
    );
}

fn configure_codex(sandbox: &Sandbox, url: &str) -> String {
    let provider =
        format!(r#"{{ name = "scripted", base_url = "{url}/v1", env_key = "OPENAI_API_KEY" }}"#);
    sandbox.write(
        "home/.codex/config.toml",
        format!("model_provider = \"scripted\"\nmodel_providers.scripted = {provider}\nanalytics.enabled = false\n"),
    );
    // Codex runs commands in a login shell, whose system profile may replace the PATH.
    let binaries = Path::new(super::BINARY).parent().unwrap();
    sandbox.write("home/.profile", format!("PATH='{}':$PATH\n", binaries.display()));
    "OPENAI_API_KEY=dummy".into()
}

fn configure_gemini(sandbox: &Sandbox, url: &str) -> String {
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
    });
    sandbox.write("home/.gemini/settings.json", settings.to_string());
    format!("GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=dummy GEMINI_MODEL=gemini-2.5-pro")
}

fn configure_opencode(sandbox: &Sandbox, url: &str) -> String {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
        "models": {"scripted": {}},
    });
    let settings = json!({"model": "scripted/scripted", "provider": {"scripted": provider}});
    sandbox.write("home/.config/opencode/opencode.json", settings.to_string());
    let switches = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"];
    switches.map(|it| format!("OPENCODE_DISABLE_{it}=1 ")).concat() + "npm_config_offline=true"
}

fn configure_pi(sandbox: &Sandbox, url: &str) -> String {
    let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "none", "models": [{"id": "scripted"}]});
    sandbox.write(
        "home/.pi/agent/models.json",
        json!({"providers": {"scripted": provider}}).to_string(),
    );
    let settings = json!({
        "defaultProvider": "scripted", "defaultModel": "scripted", "quietStartup": true,
        "retry": {"enabled": false}, "compaction": {"keepRecentTokens": 10},
    });
    sandbox.write("home/.pi/agent/settings.json", settings.to_string());
    "PI_OFFLINE=1".into()
}
