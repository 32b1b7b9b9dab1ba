//! The limits are those that the manual states.

use midrun_core::limits::*;

fn size(bytes: usize) -> String {
    match (bytes % (1 << 20), bytes % (1 << 10)) {
        (0, _) => format!("{} MiB", bytes >> 20),
        (_, 0) => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

#[test]
fn the_manual_states_each_limit() {
    let page = include_str!("../../docs/limits.md").replace(",000", "000");
    let [patch, pointer, settings, follow_up, input, output] =
        [PATCH, POINTER, SETTINGS, FOLLOW_UP, INPUT, OUTPUT].map(|limit| size(limit.max));
    let [progress, note, name, file, rendered, frame] =
        [PROGRESS, NOTE, NAME, WORKFLOW_FILE, RENDERED, HOST_FRAME].map(|limit| size(limit.max));
    for row in [
        format!("Patch | {} operations and {patch}; a pointer {pointer}", PATCH_OPERATIONS.max),
        format!("after every operation | {settings}"),
        format!("depth | {} levels", DEPTH.max),
        format!("step output | {input}"),
        format!("step output | {output}"),
        format!("Follow-up | {follow_up} of text"),
        format!("{} unsent and {} in all", UNSENT_FOLLOW_UPS.max, FOLLOW_UPS.max),
        format!("Progress | {progress} an update; {} keys", PROGRESS_KEYS.max),
        format!("note | {note}"),
        format!("progress key | {name}"),
        format!("file | {file} and {YAML_NODES} YAML nodes; includes {} deep", INCLUDE_DEPTH.max),
        format!("text in it, with aliases expanded, {}", size(YAML_SCALAR_BYTES)),
        format!("template | {} tokens", EXPRESSION.max),
        format!("template | {rendered}"),
        format!("protocol | {frame}"),
        format!("stderr | {} each", size(CAPTURE_BYTES)),
        format!("model | {}", size(MESSAGE_BYTES)),
        format!("in a step message | {}", size(SUMMARY_BYTES)),
        format!("closing message | {}", size(SHOWN_OUTPUT_BYTES)),
        format!("error | {}", size(REASON_BYTES)),
        format!("The first {RECORDED_REFUSALS} per run"),
        format!("At {PENDING_MESSAGES}, the run waits"),
        format!("`timeout` | {AGENT_TIMEOUT} of active time"),
        format!("closing turn | {CLOSING_TURN} of active time"),
    ] {
        assert!(page.contains(&row), "{row}");
    }
}
