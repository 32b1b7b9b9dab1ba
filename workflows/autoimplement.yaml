name: autoimplement
description: Plan, implement, check and review a task, open a pull request, watch CI, and merge if allowed.
input:
  type: object
  required: [task]
  properties:
    task: { type: string, minLength: 1 }
    checks: { type: string, default: "", description: The command that checks the project. The planner finds one if this is empty. }
    ci_wait: { type: integer, minimum: 0, default: 60, description: Seconds to wait for CI to appear before taking it that there is none. }
max_steps: 400

settings:
  initial: { instructions: [], merge: ask }
  schema:
    type: object
    required: [instructions, merge]
    additionalProperties: false
    properties:
      instructions: { type: array, items: { type: string } }
      merge: { enum: [allow, forbid, ask] }
  rules:
    - { path: /instructions, read: [session, human, controller], add: [session], write: [human, controller] }
    - { path: /merge, read: [session, human, controller], replace: [session, human, controller] }
  guards:
    - refuse: actor.type != "human" and after.merge != before.merge and after.merge != "forbid"
      message: Only a person can widen merge authority.

start: branch
nodes:
  branch:
    shell:
      repeatable: true
      json: true
      script: |
        if [ -n "$(git status --porcelain)" ]; then
          echo "The work tree has uncommitted changes. Commit or stash them first." >&2
          exit 1
        fi
        branch="midrun/$(printf %.8s "$MIDRUN_EFFECT_KEY")"
        if [ "$(git symbolic-ref --short HEAD)" != "$branch" ]; then
          git config "branch.$branch.midrun-base" "$(git symbolic-ref --short HEAD)"
          git switch --quiet --create "$branch"
        fi
        printf '{"name":"%s","start":"%s"}' "$branch" "$(git rev-parse HEAD)"
    next: plan

  plan:
    agent:
      prompt: |
        Read this repository and plan the task below. Change nothing yet.

        Task: {{ input.task }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}
      output:
        type: object
        required: [title, plan, checks]
        properties:
          title: { type: string, minLength: 1, maxLength: 100, description: For the commit and the pull request. }
          plan: { type: string }
          checks: { type: string, minLength: 1, description: One shell command that runs the project's own tests and linters. }
    next: implement

  implement:
    agent:
      prompt: |
        Implement the task below on the current branch, with tests. Do not push or merge: later steps do that.

        Task: {{ input.task }}

        Plan: {{ outputs.plan.plan }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}
      output:
        type: object
        required: [summary]
        properties: { summary: { type: string, description: For the pull request's description. } }
    timeout: 4h
    next: checks

  checks:
    shell: { run: [sh, -ec, "{{ input.checks or outputs.plan.checks }}"], repeatable: true }
    timeout: 1h
    next: review
    on_failure: checks_failed
    on_timeout: checks_failed
  checks_failed:
    compute: { what: "'The project checks'", result: results.checks }
    next: problem
  ci_failed:
    compute: { what: "'CI on the pull request'", result: results.ci }
    next: problem
  problem:
    compute: outputs.checks_failed if results.checks.outcome != "ok" else outputs.ci_failed
    next: may_repair
  may_repair:
    route: visits.repair < 3
    cases: { true: repair, false: give_up }
  repair:
    agent:
      prompt: |
        {{ outputs.problem.what }} did not pass. Find the cause and fix it. Do not weaken a check, push or merge.

        Task: {{ input.task }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}

        {{ outputs.problem.result.error }}
        {% if outputs.problem.result.output %}
        stdout:
        {{ outputs.problem.result.output.stdout }}
        stderr:
        {{ outputs.problem.result.output.stderr }}
        {% endif %}
      output:
        type: object
        required: [summary]
        properties: { summary: { type: string } }
    next: checks
  give_up:
    fail: "{{ outputs.problem.what }} did not pass after {{ visits.repair }} repairs: {{ outputs.problem.result.error }}"

  review:
    include:
      workflow: ./review.yaml
      input:
        task: input.task
        base: outputs.branch.start
        instructions: settings.instructions
        last: outputs.review if "review" in outputs else {}
    cases: { approved: reviewed, found: review, fixed: checks }
  reviewed:
    description: An instruction that came too late for the reviewer sends the work back to review.
    route: settings.instructions == outputs.review.instructions
    cases: { true: push, false: review }

  push:
    shell:
      repeatable: true
      json: true
      env:
        BRANCH: "{{ outputs.branch.name }}"
        START: "{{ outputs.branch.start }}"
        TITLE: "{{ outputs.plan.title }}"
      script: |
        if [ "$(git symbolic-ref --short HEAD)" != "$BRANCH" ]; then
          echo "The work tree is no longer on $BRANCH." >&2
          exit 1
        fi
        git add --all
        git diff --cached --quiet || git commit --quiet --message="$TITLE" >&2
        if git diff --quiet "$START" HEAD; then
          echo "Nothing was changed, so there is nothing to propose." >&2
          exit 1
        fi
        git push --quiet --set-upstream origin "$BRANCH" >&2
        printf '{"commit":"%s"}' "$(git rev-parse HEAD)"
    next: pull_request
  pull_request:
    shell:
      repeatable: true
      json: true
      env: { BRANCH: "{{ outputs.branch.name }}", TITLE: "{{ outputs.plan.title }}" }
      stdin: "{{ outputs.implement.summary }}"
      script: |
        gh pr view "$BRANCH" --json url 2>/dev/null && exit
        gh pr create --base "$(git config "branch.$BRANCH.midrun-base")" --head "$BRANCH" --title "$TITLE" --body-file - >&2
        gh pr view "$BRANCH" --json url
    next: ci
  ci:
    shell:
      repeatable: true
      env: { URL: "{{ outputs.pull_request.url }}", WAIT: "{{ input.ci_wait }}" }
      script: |
        while gh pr checks "$URL" 2>&1 | grep -q "no checks reported"; do
          [ "$WAIT" -gt 0 ] || { echo "The pull request has no checks."; exit; }
          sleep 5
          WAIT=$((WAIT - 5))
        done
        gh pr checks "$URL" --watch --fail-fast
    timeout: 6h
    next: still_reviewed
    on_failure: ci_failed
  still_reviewed:
    route: settings.instructions == outputs.review.instructions
    cases: { true: gate, false: review }

  gate:
    route: settings.merge
    cases: { allow: merge, ask: approve, forbid: done }
  approve:
    checkpoint: { prompt: "Merge {{ outputs.pull_request.url }}? {{ outputs.plan.title }}" }
    cases: { yes: merge, no: declined }
  declined:
    fail: "A person declined to merge {{ outputs.pull_request.url }}."
  merge:
    shell:
      env: { URL: "{{ outputs.pull_request.url }}", COMMIT: "{{ outputs.push.commit }}" }
      script: gh pr merge "$URL" --squash --match-head-commit "$COMMIT"
    next: state
  state:
    description: Asking to merge may only have queued it, and a skipped merge may or may not have happened.
    shell: { run: [gh, pr, view, "{{ outputs.pull_request.url }}", --json, state], json: true, repeatable: true }
    next: landed
  landed:
    route: outputs.state.state == "MERGED"
    cases: { true: done, false: not_merged }
  not_merged:
    fail: "{{ outputs.pull_request.url }} is not merged: it is {{ outputs.state.state }}."
  done:
    compute:
      url: outputs.pull_request.url
      branch: outputs.branch.name
      summary: outputs.implement.summary
      merged: "'state' in outputs"
