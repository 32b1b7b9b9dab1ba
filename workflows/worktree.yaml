name: worktree
description: Make a branch and a git work tree from the fetched base, leaving the checkout as it is.
input:
  type: object
  properties:
    base: { type: string, default: "", description: "A branch of origin, or REMOTE/BRANCH. By default the current branch's upstream, else origin's default branch." }
    setup: { type: string, default: "", description: "A command that prepares the tree. $MIDRUN_CHECKOUT is the folder of your own checkout." }

start: base
nodes:
  base:
    include: { workflow: git-base, input: { base: input.base } }
    next: create

  create:
    description: Runs share the repository, so this writes no configuration and no ref but its own branch.
    shell:
      secrets: ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      repeatable: true
      json: true
      env: { REMOTE: "{{ outputs.base.remote }}", BASE: "{{ outputs.base.branch }}" }
      script: |
        escape() { printf %s "$1" | sed 's/["\\]/\\&/g'; }
        checkout=$(git rev-parse --show-toplevel)
        # A tree inside another run's tree would be removed with it.
        trees=${checkout%%/.midrun/worktrees/*}/.midrun/worktrees
        name=$(printf %.8s "$MIDRUN_EFFECT_KEY")
        branch=midrun/$name
        path=$trees/$name
        [ "$BASE" = HEAD ] && from=HEAD || from=refs/heads/$BASE

        mkdir -p "$trees"
        [ -s "$trees/.gitignore" ] || echo '*' >"$trees/.gitignore"
        make_tree() {
          # Only an earlier try at this very step can have left something here.
          git worktree remove --force --force "$path" 2>/dev/null || rm -rf "$path"
          git fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-auto-gc --no-recurse-submodules \
            --refmap= -- "$REMOTE" "+$from:refs/heads/$branch" &&
            git worktree add --quiet "$path" "$branch"
        }
        # git stumbles on a tree that another run is half-way through making.
        make_tree >&2 || { sleep 1; make_tree >&2; }

        start=$(git rev-parse "refs/heads/$branch")
        folder=$path/$(git rev-parse --show-prefix)
        [ -d "$folder" ] || folder=$path
        printf '{"path":"%s","folder":"%s","checkout":"%s","branch":"%s","start":"%s","commits":%d,"files":%d}' \
          "$(escape "$path")" "$(escape "${folder%/}")" "$(escape "$checkout")" "$branch" "$start" \
          "$(git rev-list --count --ignore-missing "^$start" HEAD)" \
          "$(($(git --no-optional-locks status --porcelain | wc -l)))"
    timeout: 30m
    next: announce
  announce:
    notify: |-
      {% set tree, base = outputs.create, outputs.base -%}
      Working in {{ tree.path }}, on the branch {{ tree.branch }}.
      It starts from {{ base.remote ~ "/" if base.remote != "." }}{{ base.branch }} at {{ "%.8s" | format(tree.start) }}.
      {%- if tree.commits or tree.files %}
      Left out of it: {{ tree.commits }} local commit{{ "s" if tree.commits != 1 }} and {{ tree.files }} uncommitted path{{ "s" if tree.files != 1 }} in your checkout.
      {%- endif %}
    next: has_setup

  has_setup:
    route: input.setup != ""
    cases: { true: setup_is_proposal, false: list_prepared }
  setup_is_proposal:
    route: run.startedByModel
    cases: { true: accept_setup, false: setup }
  accept_setup:
    checkpoint:
      prompt: |
        The agent proposes this command to prepare the work tree. May midrun run it, with your rights?

        {{ input.setup | trim | indent(4, true) }}

        If not, the tree is used as it is.
      deadline: 1m
      default: no
    cases: { yes: setup, no: list_prepared }
  setup:
    shell:
      repeatable: true
      cwd: "{{ outputs.create.folder }}"
      env: { MIDRUN_CHECKOUT: "{{ outputs.create.checkout }}" }
      run: [sh, -ec, "{{ input.setup }}"]
    timeout: 1h
    next: list_prepared
  list_prepared:
    description: What the setup made is no part of the work. It is listed, as ignore patterns, for whatever commits here.
    shell:
      repeatable: true
      cwd: "{{ outputs.create.path }}"
      env: { START: "{{ outputs.create.start }}" }
      script: |
        git --git-dir=.git reset --quiet "$START"
        git --git-dir=.git reset --quiet --hard
        git ls-files -z --others --exclude-standard | tr '\n\0' '?\n' |
          LC_ALL=C sed 's/[][*\\ ]/\\&/g; s,^,/,' >"$(git rev-parse --git-path midrun-prepared)"
    next: done

  done:
    compute:
      path: outputs.create.path
      folder: outputs.create.folder
      branch: outputs.create.branch
      start: outputs.create.start
