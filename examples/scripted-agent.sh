#!/bin/sh
# A SCRIPTED stand-in for a coding agent, for live-settings.yaml. There is no model here: it makes the
# calls that the workflow's prompts ask a real agent to make.
set -eu
message=$(cat)

say() {
    echo "(scripted agent) $*"
    sleep 0.2
}

case "$MIDRUN_MESSAGE_KIND ${MIDRUN_NODE:-}" in
"step plan")
    say "The user wants an extra instruction, version 0.5.0 and the release checks."
    midrun set '/instructions/-=Mention the upgrade guide' >/dev/null
    midrun set /variables/version=0.5.0 >/dev/null
    midrun set /checks=release >/dev/null
    sleep 0.2
    say "Now I try to allow myself to merge."
    midrun set /merge=allow 2>/dev/null || sleep 0.2
    say "I may narrow my authority, though."
    midrun set /merge=forbid >/dev/null
    sleep 0.2
    say "Two things can wait until after the run."
    midrun queue-follow-up 'Draft the announcement.' >/dev/null
    midrun queue-follow-up 'List what is left for 0.6.0.' >/dev/null
    midrun submit "$MIDRUN_REQUEST" '{"summary": "Write the note, check, and stop before merging."}' >/dev/null
    ;;
"step write_notes")
    version=$(echo "$message" | sed -n 's/.* for version \([0-9.]*\)\. .*/\1/p')
    say "My prompt now names version $version, and adds: $(echo "$message" | sed -n 's/^- //p')"
    midrun submit "$MIDRUN_REQUEST" "{\"summary\": \"$version is out; see the upgrade guide.\"}" >/dev/null
    ;;
"closing "*)
    say "The run is complete, and nothing was merged."
    ;;
"follow-up "*)
    say "Working on: $(echo "$message" | head -n 1)"
    ;;
esac
