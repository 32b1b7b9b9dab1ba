name: github-repo
description: Check that work can be committed, pushed and proposed on GitHub, and find out where and how it merges.
input:
  type: object
  required: [remote, branch]
  properties:
    remote: { type: string, description: The remote whose repository gets the pull request. }
    branch: { type: string, description: The branch there that it is to be merged into. }

start: git
nodes:
  git:
    shell:
      repeatable: true
      script: |
        fail() { printf '%s\n' "$*" >&2; exit 1; }
        git remote get-url origin >/dev/null 2>&1 ||
          fail "There is no remote called origin to push to. Add one: git remote add origin URL"
        # Without `useConfigOnly`, git would invent an address from the machine's name.
        for role in AUTHOR COMMITTER; do
          git -c user.useConfigOnly=true -c "user.email=$(git config user.email || echo "$EMAIL")" \
            var "GIT_${role}_IDENT" 2>/dev/null | grep -q '<..*>' ||
            fail "git has no identity to commit with. Set one: git config --global user.name NAME; git config --global user.email ADDRESS"
        done
        if [ "$(git config --bool commit.gpgSign)" = true ]; then
          git commit-tree -S -m Test "$(git mktree </dev/null)" >/dev/null ||
            fail "git cannot sign a commit without a terminal. Unlock the key in its agent first."
        fi
        command -v gh >/dev/null || fail "GitHub's command line, gh, is not installed. See https://cli.github.com"
    timeout: 5m
    next: github

  github:
    description: The output is {host, repo, origin, method, may_merge, fork_of}.
    shell:
      secrets: ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      repeatable: true
      json: true
      env: { REMOTE: "{{ input.remote }}", BRANCH: "{{ input.branch | urlencode }}" }
      script: |
        fail() { printf '%s\n' "$*" >&2; exit 1; }
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        unset GH_REPO

        # Among several remotes gh prefers `upstream`, so it is shown a repository with only the one.
        describe() {
          url=$(git config "remote.$1.$2" || git config "remote.$1.url")
          case $url in *://* | *@*) ;; *) url=$(git ls-remote --get-url -- "$url") ;; esac
          git init --quiet "$scratch"
          git -C "$scratch" config remote.origin.url "$url"
          (cd "$scratch" && GIT_CONFIG_GLOBAL=/dev/null gh repo view \
            --json url,nameWithOwner,isArchived,viewerPermission,parent,squashMergeAllowed,mergeCommitAllowed,rebaseMergeAllowed \
            --jq '[
              (.url | split("/")[2]), .nameWithOwner, .isArchived,
              (.viewerPermission | . != "READ" and . != "TRIAGE"),
              (.parent | if . then "\(.owner.login)/\(.name)" else "-" end),
              (select(.squashMergeAllowed) | "squash"),
              (select(.mergeCommitAllowed) | "merge"),
              (select(.rebaseMergeAllowed) | "rebase")
            ] | map(tostring) | join(" ")') >"$scratch/answer" ||
            fail "gh cannot read the GitHub repository of the remote $1. If it is not logged in there: gh auth login"
          read -r host repo is_archived may_write fork_of methods <"$scratch/answer"
          [ "$is_archived" = false ] || fail "$repo is archived."
        }

        describe origin pushurl
        origin=$repo origin_forks=$fork_of
        [ "$may_write" = true ] ||
          fail "You may not push to $origin. Fork it, and make the fork origin: gh repo fork --remote"
        describe "$REMOTE" url
        case $repo in
        "$origin" | "$origin_forks") ;;
        *) [ "$fork_of" != - ] || fail "origin, $origin, is not a fork of $repo, so it cannot send a pull request there." ;;
        esac

        # Rules narrow what the repository allows. Not every plan or server has them.
        barred=$(gh api --hostname "$host" --paginate "repos/$repo/rules/branches/$BRANCH" --jq '.[] |
          if .type == "required_linear_history" then "merge"
          else ["squash", "merge", "rebase"] as $all | ($all - (.parameters.allowed_merge_methods // $all))[] end
        ' 2>"$scratch/error") || grep -Eq 'HTTP 40[34]' "$scratch/error" || fail "$(cat "$scratch/error")"
        method=
        for allowed in $methods; do
          printf '%s\n' "$barred" | grep -qx "$allowed" || method=${method:-$allowed}
        done
        [ -n "$method" ] || fail "The settings and rules of $repo leave no merge method for that branch."

        git push --quiet --dry-run --no-verify --no-follow-tags origin \
          "$(git commit-tree -m Test "$(git mktree </dev/null)"):refs/heads/midrun/$MIDRUN_EFFECT_KEY" >&2 ||
          fail "git cannot push to origin without a terminal. For HTTPS, run: gh auth setup-git"

        printf '{"host":"%s","repo":"%s","origin":"%s","method":"%s","may_merge":%s,"fork_of":"%s"}' \
          "$host" "$repo" "$origin" "$method" "$may_write" "${fork_of#-}"
    timeout: 5m
