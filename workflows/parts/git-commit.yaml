name: git-commit
description: Make one commit of everything in a tree from `worktree` that has not been pushed.

# Commits that were never pushed are folded into it, the agent's own too. So nothing reaches the
# remote, even as history, but what a review of the commit can see.
input:
  type: object
  required: [tree, parent, title]
  properties:
    tree: { type: object, description: The output of `worktree`. }
    parent: { type: string, description: "The commit that was pushed last, or else the tree's start." }
    title: { type: string }

start: commit
nodes:
  commit:
    description: It prints the commit, its title and the size of the work. If a hook refuses, it prints nothing.
    shell:
      repeatable: true
      cwd: "{{ input.tree.path }}"
      env:
        BRANCH: "{{ input.tree.branch }}"
        START: "{{ input.tree.start }}"
        PARENT: "{{ input.parent }}"
        TITLE: "{{ input.title | lines | join(' ') | trim }}"
      script: |
        # Naming the git folder keeps git from finding the checkout above, should the tree be broken.
        git --git-dir=.git symbolic-ref HEAD "refs/heads/$BRANCH"
        prepared=$(git rev-parse --git-path midrun-prepared)
        git add --update
        git ls-files -z --others --exclude-standard --exclude-from="$prepared" | git update-index --add -z --stdin
        git ls-files -z --cached --ignored --exclude-from="$prepared" | git update-index --force-remove -z --stdin
        git merge --quit
        git reset --quiet --soft "$PARENT"
        if git diff --cached --quiet "$START"; then
          echo "Nothing was changed, so there is nothing to propose." >&2
          exit 1
        fi

        # GitHub starts no CI for a commit whose message says so in brackets.
        title=$(printf %s "$TITLE" | sed -E 's/\[((skip|no).(ci|actions)|(ci|actions).skip)\]/(\1)/Ig')
        commit() { git diff --cached --quiet || git commit --quiet --cleanup=whitespace --message="$title" >&2; }
        # A hook may reformat files and then refuse.
        commit || { git add --update && commit; } || exit 0
        git rev-parse HEAD
        printf '%s\n' "$title"
        git diff --shortstat "$START" HEAD
    timeout: 1h
    next: verdict
  verdict:
    route: outputs.commit.stdout != ""
    cases: { true: committed, false: refused }
  committed:
    compute:
      id: (outputs.commit.stdout | lines)[0]
      title: (outputs.commit.stdout | lines)[1]
      size: (outputs.commit.stdout | lines)[2] | default("no difference") | trim
    exit: committed
  refused:
    compute: { printed: outputs.commit.stderr }
    exit: refused
