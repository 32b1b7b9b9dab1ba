name: watch-pr
description: Wait until CI has judged the pushed commit of a pull request, and say how the pull request stands.

# The exit is `merged`, `queued` (to be merged without further ado), `red` (a check failed), `blocked`
# (as for a review), `behind` (its base, where that bars a merge) or `ready`. The output's `ci` is
# `passed`, `absent` if there has never been a check, or else `inconclusive`.
#
# What a change to the code would not mend fails the step, so that `restart --continue` looks again.
input:
  type: object
  required: [github, base, pull_request]
  properties:
    github: { type: object, description: The output of `github-repo`. }
    base: { type: string }
    pull_request: { type: object, description: The output of `open-pr`. }
    settle: { type: integer, minimum: 0, default: 0, description: Seconds for which the checks must have stayed the same. }
    had_checks: { type: boolean, default: false, description: An earlier commit of the pull request had some. }
    while:
      description: Go on waiting in this state, for this many seconds, or until the settings of this `run` change.
      type: object
      default: {}
      properties:
        state: { enum: ["", queued, blocked], default: "" }
        seconds: { type: integer, default: 0 }
        run: { type: object, default: { scopeId: "", changeNumber: 0 } }

start: watch
nodes:
  watch:
    description: It prints the state, the ID of the pull request, the verdict on CI, a summary, and any failures.
    shell:
      secrets: ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      repeatable: true
      env:
        HOST: "{{ input.github.host }}"
        REPO: "{{ input.github.repo }}"
        BASE: "{{ input.base }}"
        BASE_IN_URL: "{{ input.base | urlencode }}"
        URL: "{{ input.pull_request.url }}"
        NUMBER: "{{ input.pull_request.number }}"
        COMMIT: "{{ input.pull_request.commit }}"
        SETTLE: "{{ input.settle }}"
        HAD_CHECKS: "{{ input.had_checks }}"
        WHILE: "{{ input.while.state }}"
        WHILE_SECONDS: "{{ input.while.seconds }}"
        SCOPE: "{{ input.while.run.scopeId }}"
        CHANGE: "{{ input.while.run.changeNumber }}"
      script: |
        fail() { printf '%s\n' "$*" >&2; exit 1; }
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT

        # Calls the API, and tries again for a minute. With --optional, what this login or server does
        # not have counts as empty.
        api() {
          [ "$1" = --optional ] && shift && optional=true || optional=false
          for pause in 1 2 4 8 16 32 none; do
            gh api --hostname "$HOST" "$@" >"$scratch/answer" 2>"$scratch/error" && cat "$scratch/answer" && return
            if $optional && grep -Eq 'HTTP 40[34]' "$scratch/error" && ! grep -qi 'rate limit' "$scratch/error"; then
              return
            fi
            [ $pause != none ] || fail "GitHub's API keeps failing: $(cat "$scratch/error")"
            sleep $pause
          done
        }

        look_at_pull_request() {
          api graphql -f owner="${REPO%/*}" -f name="${REPO#*/}" -F number="$NUMBER" -f query='
            query($owner: String!, $name: String!, $number: Int!) {
              repository(owner: $owner, name: $name) { pullRequest(number: $number) {
                id state isDraft headRefOid baseRefName mergeable mergeStateStatus reviewDecision
                isInMergeQueue isMergeQueueEnabled autoMergeRequest { enabledAt }
              } }
            }' --jq '.data.repository.pullRequest | [
              if .state != "OPEN" then .state | ascii_downcase
              elif .isInMergeQueue or .autoMergeRequest then "queued"
              elif .mergeable == "CONFLICTING" or .mergeStateStatus == "DIRTY" then "conflict"
              elif .isDraft then "blocked"
              elif .isMergeQueueEnabled then
                if .reviewDecision | IN("REVIEW_REQUIRED", "CHANGES_REQUESTED") then "blocked" else "ready" end
              elif .mergeStateStatus | IN("BLOCKED", "BEHIND", "UNKNOWN") then .mergeStateStatus | ascii_downcase
              else "ready" end,
              .id, .headRefOid, .baseRefName
            ] | join(" ")' >"$scratch/pull"
          read -r state id head base <"$scratch/pull"
        }

        # Writes a line for each check of the commit itself: its verdict, name, address, suite and job.
        look_at_checks() {
          {
            # A workflow that has no jobs yet, or could not start, has no check runs. One that was
            # cancelled in favour of a later run of itself has nothing to say.
            api --optional "repos/$REPO/actions/runs?head_sha=$COMMIT&per_page=100" --jq '
              .workflow_runs as $all | $all[] | . as $run |
              if .status != "completed" then ["pending", "the workflow \(.name)", .html_url]
              elif .conclusion | IN("startup_failure", "action_required") then [.conclusion, .name, .html_url]
              elif .conclusion == "cancelled" and any($all[]; .workflow_id == $run.workflow_id and .id > $run.id)
              then ["superseded", "", "", .check_suite_id]
              else empty end | @tsv'
            api --paginate "repos/$REPO/commits/$COMMIT/check-runs?per_page=100" --jq '.check_runs[] | [
              if .status != "completed" then "pending"
              else {success: "passed", neutral: "skipped", failure: "failed", timed_out: "failed"}[.conclusion] // .conclusion end,
              .name, .html_url, .check_suite.id, (select(.app.slug == "github-actions") | .id)] | @tsv'
            api --paginate "repos/$REPO/commits/$COMMIT/status?per_page=100" --jq '.statuses[] |
              [{success: "passed", pending: "pending"}[.state] // "failed", .context, .target_url] | @tsv'
            cat "$scratch/required"
          } >"$scratch/found"
          awk -F '\t' '
            $1 == "superseded" { superseded[$4] = 1; next }
            $1 == "cancelled" && $4 in superseded { next }
            $1 == "required" { if (!($2 in seen)) print "pending\t" $2 " (required)"; seen[$2] = 1; next }
            { seen[$2] = 1; print }' "$scratch/found" | sort >"$scratch/checks"
        }
        any() { cut -f 1 "$scratch/checks" | grep -Eqx "$@"; }
        summary() {
          awk -F '\t' '
            $1 != last { printf "%s%s: %s", (NR > 1 ? "; " : ""), $1, $2; last = $1; named = 1; next }
            ++named <= 6 { printf ", %s", (named < 6 ? $2 : "and more") }
            END { print (NR ? "" : "no checks") }' "$scratch/checks"
        }
        failures() {
          grep ^failed "$scratch/checks" | head -n 5 | while IFS= read -r check; do
            printf '\n%s\n' "$(printf %s "$check" | cut -f 2,3)"
            job=$(printf %s "$check" | cut -f 5)
            [ -z "$job" ] || gh api --hostname "$HOST" "repos/$REPO/actions/jobs/$job/logs" 2>/dev/null | tail -n 150
          done
        }

        finish() {
          if any passed; then ci=passed
          elif [ -s "$scratch/checks" ] || $HAD_CHECKS; then ci=inconclusive
          else ci=absent
          fi
          printf '%s\n' "$1" "$id" $ci "$(summary)"
          failures
          exit
        }
        seconds_since() { echo $(($(date +%s) - $1)); }
        has_settled() { [ "$SETTLE" = 0 ] || [ "$(seconds_since "$changed")" -gt "$SETTLE" ]; }
        is_time_to_return() {
          [ -n "$WHILE" ] || return 1
          [ "$(seconds_since "$began")" -lt "$WHILE_SECONDS" ] || return 0
          # A program that embeds the engine may have no `midrun` command.
          settings=$(midrun --json settings --scope "$SCOPE" 2>/dev/null) || return 1
          ! printf %s "$settings" | grep -q "\"changeNumber\":${CHANGE}[,}]"
        }

        judge() {
          look_at_pull_request
          case $state in
          merged) finish merged ;;
          closed) fail "$URL was closed." ;;
          queued)
            [ "$WHILE" = queued ] || finish queued
            changed=$(date +%s)
            return
            ;;
          esac
          [ "$base" = "$BASE" ] || fail "The base of $URL is $base, not $BASE."
          if [ "$head" != "$COMMIT" ]; then
            # For some seconds after a push, the pull request still shows the commit before it.
            git merge-base --is-ancestor "$head" "$COMMIT" 2>/dev/null ||
              fail "Someone else pushed $head to $URL, and that has not been reviewed."
            return
          fi

          cp "$scratch/checks" "$scratch/before"
          look_at_checks
          if ! cmp -s "$scratch/checks" "$scratch/before"; then
            changed=$(date +%s)
            echo "CI: $(summary)" >&2
          fi
          ! any failed || finish red
          has_settled || return 0
          [ "$state" != conflict ] || fail "$URL conflicts with $BASE, so CI cannot test it and it cannot be merged."
          ! any pending || return 0
          ! any -v 'passed|skipped' || fail "CI did not run to the end ($(summary)). Run it again on GitHub: $URL"
          if [ "$state" = unknown ]; then
            # GitHub works out whether it can merge only when asked, and that takes a moment.
            [ "$(seconds_since "$changed")" -gt $((SETTLE + 30)) ] || return 0
            state=ready
          fi
          [ "$state" = "$WHILE" ] || finish "$state"
        }

        {
          api --optional "repos/$REPO/branches/$BASE_IN_URL" \
            --jq '["required"] + (.protection.required_status_checks.contexts[]? | [.]) | @tsv'
          api --optional --paginate "repos/$REPO/rules/branches/$BASE_IN_URL" \
            --jq '["required"] + (.[].parameters.required_status_checks[]? | [.context]) | @tsv'
        } >"$scratch/required"
        : >"$scratch/checks"
        began=$(date +%s) changed=$(date +%s)
        while true; do
          judge
          # It looks often at first, and later every 15 seconds, to spare the rate limit.
          looked=$(date +%s)
          interval=$(($(seconds_since "$began") / 10 + 1))
          while [ "$(seconds_since "$looked")" -lt $((interval < 15 ? interval : 15)) ]; do
            ! is_time_to_return || finish "$WHILE"
            sleep 1
          done
        done
    timeout: 6h
    next: found
  found:
    compute:
      state: (outputs.watch.stdout | lines)[0]
      id: (outputs.watch.stdout | lines)[1]
      ci: (outputs.watch.stdout | lines)[2]
      summary: (outputs.watch.stdout | lines)[3]
      printed: outputs.watch.stdout | split("\n", 4) | last
      commit: input.pull_request.commit
    next: state
  state:
    route: outputs.found.state
    cases: { merged: merged, queued: queued, red: red, blocked: blocked, behind: behind, ready: ready }
  merged: { compute: outputs.found, exit: merged }
  queued: { compute: outputs.found, exit: queued }
  red: { compute: outputs.found, exit: red }
  blocked: { compute: outputs.found, exit: blocked }
  behind: { compute: outputs.found, exit: behind }
  ready: { compute: outputs.found, exit: ready }
