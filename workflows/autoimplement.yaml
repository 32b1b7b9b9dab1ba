name: autoimplement
description: Plan, implement, check and review a task, open a pull request, watch CI, and merge if allowed.
input:
  type: object
  required: [task]
  properties:
    task: { type: string, minLength: 1 }
    base: { type: string, default: "", description: "The branch to merge into: one of origin's, or REMOTE/BRANCH. By default the current branch's upstream, else origin's default branch." }
    setup: { type: string, default: "", description: "A command that prepares the new work tree, such as `npm ci`." }
    checks: { type: string, default: "", description: "The command that checks the project. If this is empty, the planner proposes one. A person is asked about any that a model wrote." }
    ci_wait: { type: integer, minimum: 0, default: 60, description: Seconds for which CI's checks must stay the same before they count. }

# Every loop has its own bound but the waits for a review and for the merge queue. This ends those after some days.
max_steps: 20000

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

start: base
nodes:
  # Check whatever can be known before an agent is paid, and make a place to work.

  base:
    include: { workflow: git-base, input: { base: input.base } }
    next: github
  github:
    include: { workflow: github-repo, input: { remote: outputs.base.remote, branch: outputs.base.branch } }
    next: destination
  destination:
    notify: |-
      {% set github = outputs.github -%}
      The pull request will be for {{ outputs.base.branch }} of {{ github.repo }}: {{ outputs.base.why }}.
      {%- if github.repo == github.origin and github.fork_of %}
      That is a fork. To propose the work to {{ github.fork_of }} instead, give a base on its remote, such as upstream/{{ outputs.base.branch }}.
      {%- endif %}
      {%- if not github.may_merge %}
      You may not merge there, so it will be left open.
      {%- endif %}
    next: tree
  tree:
    include:
      workflow: worktree
      input: { base: outputs.base.remote ~ "/" ~ outputs.base.branch, setup: input.setup }
    next: known_checks

  # Plan, and settle which command checks the work.

  known_checks:
    include: { workflow: accept-command }
    next: plan
  plan:
    agent:
      cwd: &folder "{{ outputs.tree.folder }}"
      prompt: |
        Read this repository and plan the task below. Change nothing yet.

        Task: {{ input.task }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}
        {% if input.checks or outputs.known_checks %}
        Give this as `checks`, unless it does not work here: {{ input.checks or outputs.known_checks }}
        {% endif %}
      output:
        type: object
        required: [title, plan, checks]
        properties:
          title: { type: string, pattern: '\S', maxLength: 100, description: For the commit and the pull request. }
          plan: { type: string }
          checks: { type: string, maxLength: 2000, description: "One shell command that runs the project's own tests and linters, or empty if it has none." }
    next: checks_given
  checks_given:
    description: A command in a model's input is only a proposal, like the planner's.
    route: input.checks != "" and not run.startedByModel
    cases: { true: command, false: accept_checks }
  accept_checks:
    include: { workflow: accept-command, input: { command: input.checks or outputs.plan.checks } }
    next: command
  command:
    compute: outputs.accept_checks if "accept_checks" in outputs else input.checks
    next: has_command
  has_command:
    route: outputs.command != ""
    cases: { true: base_checks, false: implement }
  base_checks:
    include:
      workflow: run-checks
      input: { tree: outputs.tree, commit: outputs.tree.start, command: outputs.command }
    cases: { passed: implement, failed: base_fails }
  base_fails:
    notify: |-
      The checks already fail on the base, before any change, so they will cost no repairs. If the tree only lacks something, give a `setup`.
      {{ outputs.base_checks.error }}
    next: implement

  # Implement, commit and check, with repairs.

  implement:
    agent:
      cwd: *folder
      prompt: |
        Implement the task below in this folder, with tests. Run the project's checks, and remove any
        scratch files. Do not commit, push or merge: later steps do that.

        Task: {{ input.task }}

        Plan: {{ outputs.plan.plan }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}
        {% if "base_fails" in outputs %}
        `{{ outputs.command }}` already fails before your change: {{ outputs.base_checks.error }}
        {% endif %}
      output:
        type: object
        required: [summary]
        properties: { summary: { type: string, maxLength: 60000, description: For the pull request's description. } }
    timeout: 4h
    next: commit
  commit:
    include:
      workflow: git-commit
      input:
        tree: outputs.tree
        parent: outputs.pull_request.commit if "pull_request" in outputs else outputs.tree.start
        title: outputs.plan.title
    cases: { committed: can_check, refused: hook_failed }
  can_check:
    route: outputs.command != ""
    cases: { true: checks, false: review }
  checks:
    include:
      workflow: run-checks
      input: { tree: outputs.tree, commit: outputs.commit.id, command: outputs.command }
    cases: { passed: checks_passed, failed: is_regression }
  checks_passed:
    compute: true
    next: review
  is_regression:
    route: outputs.base_checks.passed or "checks_passed" in outputs
    cases: { true: checks_failed, false: review }

  hook_failed:
    compute: { what: "'The commit hooks'", error: "'git refused the commit'", printed: outputs.commit.printed }
    next: problem
  checks_failed:
    compute: { what: "'The project checks'", error: outputs.checks.error, printed: outputs.checks.printed }
    next: problem
  ci_failed:
    compute: { what: "'CI on the pull request'", error: outputs.ci.summary, printed: outputs.ci.printed }
    next: problem
  problem:
    compute: >-
      dict(outputs.hook_failed if "id" not in outputs.commit
      else outputs.ci_failed if "pull_request" in outputs and outputs.pull_request.commit == outputs.commit.id
      else outputs.checks_failed, run=run.id)
    next: may_repair
  may_repair:
    route: visits.repair < 3
    cases: { true: repair, false: out_of_repairs }
  repair:
    agent:
      cwd: *folder
      prompt: |
        {{ outputs.problem.what }} did not pass. Find the cause and fix it. Do not weaken a check, commit, push or merge.

        Task: {{ input.task }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}

        {{ outputs.problem.error }}

        {{ outputs.problem.printed }}
      output:
        type: object
        required: [summary]
        properties: { summary: { type: string } }
    next: commit
  out_of_repairs:
    description: This fails only in the run that met the problem. `restart --continue` passes it, and commits what was mended by hand.
    shell: { run: [test, "{{ run.id }}", "!=", "{{ outputs.problem.run }}"], repeatable: true }
    next: commit
    on_failure: give_up
  give_up:
    fail: "{{ outputs.problem.what }} did not pass after {{ visits.repair }} repairs. The work is in {{ outputs.tree.path }}. {{ outputs.problem.error }}"

  # Review the commit, and push exactly that.

  review:
    include:
      workflow: review
      cwd: *folder
      input:
        task: input.task
        base: outputs.tree.start
        instructions: settings.instructions
        last: outputs.review if "review" in outputs else {}
    cases: { approved: reviewed, found: review, fixed: commit }
  reviewed:
    description: An instruction that came too late for the reviewer sends the work back to review.
    route: settings.instructions == outputs.review.instructions
    cases: { true: pull_request, false: may_review_again }
  may_review_again:
    route: visits.may_review_again <= 20
    cases: { true: review, false: too_many_instructions }
  too_many_instructions:
    fail: New instructions have sent the work back to review 20 times.
  pull_request:
    include:
      workflow: open-pr
      cwd: *folder
      input:
        github: outputs.github
        base: outputs.base.branch
        branch: outputs.tree.branch
        commit: outputs.commit.id
        title: outputs.commit.title
        body: outputs.implement.summary
    next: ci

  # Every wait below comes back here, so the gate never acts on old news of the pull request.

  ci:
    include:
      workflow: watch-pr
      input:
        <<: &watched { github: outputs.github, base: outputs.base.branch, pull_request: outputs.pull_request }
        had_checks: '"ci" in outputs and outputs.ci.ci != "absent"'
        settle: 0 if "settled" in outputs and outputs.settled == outputs.commit.id else input.ci_wait
    cases: { red: ci_failed, merged: merged_outside, queued: may_leave_queue }
    default: settled
  settled:
    compute: outputs.commit.id
    next: still_reviewed
  still_reviewed:
    route: settings.instructions == outputs.review.instructions
    cases: { true: can_merge, false: may_review_again }
  can_merge:
    route: outputs.github.may_merge
    cases: { true: gate, false: done }

  gate:
    route: settings.merge
    cases: { allow: is_tested, ask: is_approved, forbid: left_open }
  is_tested:
    route: outputs.ci.ci == "passed" or (outputs.ci.ci == "absent" and "checks" in outputs and outputs.checks.passed)
    cases: { true: mergeable, false: is_approved }
  is_approved:
    route: '"approved" in outputs and outputs.approved == outputs.commit.id'
    cases: { true: mergeable, false: approve }
  approve:
    checkpoint:
      prompt: |-
        Merge {{ outputs.pull_request.url }}? {{ outputs.commit.title }}
        Into: {{ outputs.base.branch }} of {{ outputs.github.repo }}, by {{ outputs.github.method }}
        Diff: {{ outputs.commit.size }}
        Checks: {% if "checks" not in outputs -%}
        not run, since no command was given or accepted
        {%- elif outputs.checks.passed -%}
        passed ({{ outputs.command }})
        {%- else -%}
        FAILED, as they do on the base ({{ outputs.command }})
        {%- endif %}
        CI: {{ outputs.ci.summary }}{{ ", though an earlier commit had some" if outputs.ci.ci == "inconclusive" and outputs.ci.summary == "no checks" }}
        {%- if settings.merge == "allow" %}
        Merging is allowed, but this commit has not been shown to work.
        {%- endif %}
    cases: { yes: approved, no: declined }
  approved:
    compute: outputs.commit.id
    next: ci
  declined:
    fail: "A person declined to merge {{ outputs.pull_request.url }}."
  left_open:
    description: The question may have waited for long, and the pull request been merged meanwhile.
    include: { workflow: watch-pr, input: *watched }
    cases: { merged: merged_outside, queued: may_leave_queue }
    default: done
  merged_outside:
    fail: |-
      {% if "leave_queue" in outputs and "merge" in outputs -%}
      {{ outputs.pull_request.url }} was merged before it could be taken out of the merge queue.
      {%- else -%}
      {{ outputs.pull_request.url }} was merged outside this run's gate.
      {%- endif %}

  # Merge. Nothing but routes stands between the gate and `merge`, so a change up to that moment stops it.

  mergeable:
    route: outputs.ci.state
    cases: { ready: merge, blocked: is_newly_blocked, behind: behind }
  behind:
    fail: "{{ outputs.pull_request.url }} is behind {{ outputs.base.branch }}, which takes only branches that are up to date. Update and merge it on GitHub."
  is_newly_blocked:
    route: '"blocked" not in outputs'
    cases: { true: blocked, false: await_review }
  blocked:
    notify: "GitHub blocks {{ outputs.pull_request.url }}, most likely for a review. It will be merged once that is lifted."
    next: await_review
  await_review:
    include:
      workflow: watch-pr
      input: { <<: *watched, while: { state: "'blocked'", seconds: 600, run: run } }
    next: ci
  merge:
    shell:
      secrets: &tokens ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      env:
        REPO: "{{ outputs.github.host }}/{{ outputs.github.repo }}"
        NUMBER: "{{ outputs.pull_request.number }}"
        METHOD: "{{ outputs.github.method }}"
        COMMIT: "{{ outputs.commit.id }}"
      script: |
        said=$(gh pr merge "$NUMBER" --repo "$REPO" "--$METHOD" --match-head-commit "$COMMIT" 2>&1) && exit
        # gh advises ways round the repository's rules, which the agent must not be taught.
        printf '%s\n' "$said" | grep -v -e --admin -e --auto >&2
        exit 1
    timeout: 10m
    next: landing
    on_failure: landing
    on_timeout: landing
  landing:
    description: Asking to merge may only have queued it, and a request that failed or was skipped may have worked.
    include:
      workflow: watch-pr
      input: { <<: *watched, settle: 2, while: { state: "'queued'", seconds: 60, run: run } }
    cases: { merged: remove_tree, queued: may_stay_queued }
    default: may_ask_again
  may_stay_queued:
    route: settings.merge in ["allow", outputs.gate]
    cases: { true: landing, false: may_leave_queue }
  may_ask_again:
    route: results.merge.outcome != "ok" and visits.merge % 3 != 0
    cases: { true: ci, false: not_merged }
  not_merged:
    fail: "{{ outputs.pull_request.url }} is not merged: {{ results.merge.error or 'GitHub took it out of the merge queue' }}"
  may_leave_queue:
    route: visits.leave_queue < 10
    cases: { true: leave_queue, false: still_queued }
  still_queued:
    fail: "{{ outputs.pull_request.url }} is set to merge by itself, and could not be stopped. Do that on GitHub."
  leave_queue:
    description: Only one of the two applies. Whether it worked shows in the next look at the pull request.
    shell:
      secrets: *tokens
      repeatable: true
      env: { HOST: "{{ outputs.github.host }}", ID: "{{ outputs.ci.id }}" }
      script: |
        mutate() { gh api --hostname "$HOST" graphql --silent -f id="$ID" -f query="mutation(\$id: ID!) { $1 { clientMutationId } }"; }
        mutate 'dequeuePullRequest(input: {id: $id})' 2>/dev/null ||
          mutate 'disablePullRequestAutoMerge(input: {pullRequestId: $id})' ||
          sleep 2
    timeout: 10m
    next: ci

  remove_tree:
    shell:
      repeatable: true
      env:
        TREE: "{{ outputs.tree.path }}"
        BRANCH: "{{ outputs.tree.branch }}"
        COMMIT: "{{ outputs.commit.id }}"
      script: |
        if [ -d "$TREE" ]; then
          in_tree() { git -C "$TREE" --git-dir=.git "$@"; }
          prepared=$(in_tree rev-parse --git-path midrun-prepared)
          new_files=$(in_tree ls-files --others --exclude-standard --exclude-from="$prepared")
          if [ -n "$new_files" ] || [ "$(in_tree rev-parse HEAD)" != "$COMMIT" ] || ! in_tree diff --quiet "$COMMIT"; then
            echo "It holds work that was never pushed." >&2
            exit 1
          fi
          git worktree remove --force "$TREE"
        fi
        ! git show-ref --quiet "refs/heads/$BRANCH" || git update-ref -d "refs/heads/$BRANCH" "$COMMIT"
    next: done
    on_failure: tree_kept
  tree_kept:
    notify: "{{ outputs.tree.path }} was kept: {{ results.remove_tree.output.stderr | trim if results.remove_tree.output else results.remove_tree.error }}"
    next: done
  done:
    compute:
      url: outputs.pull_request.url
      branch: outputs.tree.branch
      summary: outputs.implement.summary
      merged: '"remove_tree" in results'
      tree: none if "remove_tree" in outputs else outputs.tree.path
