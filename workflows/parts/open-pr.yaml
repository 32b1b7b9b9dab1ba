name: open-pr
description: Push one commit to a branch of origin, and make sure that the branch has a pull request.
input:
  type: object
  required: [github, base, branch, commit, title, body]
  properties:
    github: { type: object, description: The output of `github-repo`. }
    base: { type: string }
    branch: { type: string }
    commit: { type: string }
    title: { type: string }
    body: { type: string }

start: push
nodes:
  push:
    shell:
      secrets: &tokens ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      repeatable: true
      run: [git, push, --quiet, --no-follow-tags, origin, "{{ input.commit }}:refs/heads/{{ input.branch }}"]
    timeout: 1h
    next: open
  open:
    shell:
      secrets: *tokens
      repeatable: true
      env:
        REPO: "{{ input.github.host }}/{{ input.github.repo }}"
        OWNER: "{{ input.github.origin | split('/') | first }}"
        BASE: "{{ input.base }}"
        BRANCH: "{{ input.branch }}"
        TITLE: "{{ input.title }}"
      stdin: "{{ input.body }}"
      script: |
        body=$(cat)
        find_or_create() {
          # A pull request from someone else's fork can have a branch of the same name.
          url=$(gh pr list --repo "$REPO" --head "$BRANCH" --state all --json url,headRepositoryOwner \
            --jq 'map(select(.headRepositoryOwner.login == env.OWNER))[0].url // empty') || return
          [ -n "$url" ] || url=$(printf %s "$body" |
            gh pr create --repo "$REPO" --base "$BASE" --head "$OWNER:$BRANCH" --title "$TITLE" --body-file -)
        }
        # A request that seemed to fail may have worked, so each try looks first.
        for pause in 1 4 15 none; do
          find_or_create && break
          [ $pause != none ] || exit 1
          sleep $pause
        done
        printf '%s\n' "$url"
    timeout: 10m
    next: done
  done:
    compute:
      url: outputs.open.stdout | trim
      number: outputs.open.stdout | trim | split("/") | last | int
      commit: input.commit
