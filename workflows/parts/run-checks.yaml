name: run-checks
description: Run a command on one commit of a tree from `worktree`, and leave nothing of it behind.
input:
  type: object
  required: [tree, commit, command]
  properties:
    tree: { type: object, description: The output of `worktree`. }
    commit: { type: string }
    command: { type: string }

start: before
nodes:
  before:
    description: Whatever differs from the commit is saved as a commit on no branch, and then undone.
    shell: &restore
      repeatable: true
      cwd: "{{ input.tree.path }}"
      env: { COMMIT: "{{ input.commit }}" }
      script: |
        # Naming the git folder keeps git from finding the checkout above, should the tree be broken.
        git --git-dir=.git add --update
        git ls-files -z --others --exclude-standard --exclude-from="$(git rev-parse --git-path midrun-prepared)" |
          git update-index --add -z --stdin
        if ! git diff --cached --quiet "$COMMIT"; then
          echo "Set aside as $(git commit-tree -p "$COMMIT" -m "Set aside by midrun" "$(git write-tree)"):"
          git diff --cached --stat --stat-count=10 "$COMMIT"
        fi
        git reset --quiet --hard "$COMMIT"
    next: run
  run:
    shell:
      repeatable: true
      cwd: "{{ input.tree.folder }}"
      run: [sh, -ec, "{{ input.command }}"]
    timeout: 1h
    next: after
    on_failure: after
    on_timeout: after
  after:
    shell: *restore
    next: verdict

  verdict:
    route: results.run.outcome == "ok"
    cases: { true: passed, false: failed }
  passed:
    compute: { passed: true }
    exit: passed
  failed:
    compute:
      passed: false
      error: results.run.error
      printed: "[results.run.output.stdout, results.run.output.stderr] | join('\n') if results.run.output else ''"
    exit: failed
