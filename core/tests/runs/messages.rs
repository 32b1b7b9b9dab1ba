//! What each message says.

use midrun_core::limits::{MESSAGE_BYTES, SHOWN_OUTPUT_BYTES};
use midrun_core::log::fact::{Host, TurnEnd};

use crate::trial::*;

#[test]
fn a_step_shows_the_calls_that_its_reader_can_make() {
    for (host, output, expected) in [
        (Host::Terminal, "", "submit any JSON:\n  midrun submit req-00000000-1 'OUTPUT'"),
        (agent_command(), "", "There is nothing to submit."),
        (agent_command(), "", "You may not change them."),
        (Host::Terminal, "", "You may change: /k (replace)"),
        (Host::Connected, "output: true", r#"workflow {"action":"submit","requestId":"req-"#),
    ] {
        let nodes = format!("a: {{agent: {{prompt: p, {output}}}}}");
        assert_contains(&Trial::new(host, SETTINGS, &nodes).send(), expected);
    }
}

#[test]
fn a_step_and_its_reminder_fill_a_message_and_keep_a_large_schema_whole() {
    let word = "w".repeat(16_000);
    let nodes =
        format!("a: {{agent: {{prompt: '{{{{ \"x\" * 99999 }}}}', output: {{const: {word}}}}}}}");
    let mut trial = Trial::new(Host::Connected, "", &nodes);
    for _ in 0..2 {
        let text = trial.send();
        assert!((MESSAGE_BYTES - 1..=MESSAGE_BYTES).contains(&text.len()), "{}", text.len());
        assert!(text.contains(&word));
        trial.end_turn(TurnEnd::Settled, "");
    }
}

#[test]
fn a_question_says_who_can_answer_and_how() {
    let ask = |host, more: &str| {
        Trial::new(host, "", &format!("a: {{checkpoint: {{prompt: Go on, {more}}}}}")).send()
    };
    assert_eq!(
        ask(Host::Terminal, ""),
        "Go on\n\nTo answer (human): midrun answer req-00000000-1 ANSWER\n"
    );
    assert_contains(&ask(Host::Connected, ""), "/workflow answer");
    assert_eq!(
        ask(Host::Terminal, "by: [], deadline: 1h"),
        "Go on\n\nThe wait ends at 1970-01-01T01:00:00Z.\n"
    );
}

#[test]
fn a_closing_message_says_how_to_fetch_an_output_only_if_it_is_cut() {
    for (bytes, cut) in [(200, false), (SHOWN_OUTPUT_BYTES, false), (SHOWN_OUTPUT_BYTES + 1, true)]
    {
        let nodes = format!("a: {{compute: '\"x\" * {}'}}", bytes - 2);
        let text = Trial::new(agent_command(), "", &nodes).send();
        assert_contains(&text, "has completed.\nOutput: \"xxx");
        assert_eq!(text.contains("For all of it, run: midrun value"), cut, "{bytes}");
    }
}
