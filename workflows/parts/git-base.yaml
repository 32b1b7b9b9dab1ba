name: git-base
description: Choose the branch that new work starts from.
input:
  type: object
  properties:
    base: { type: string, default: "", description: "A branch of origin, or REMOTE/BRANCH." }

start: choose
nodes:
  choose:
    description: The output is {remote, branch, why}. The remote `.` is the repository itself.
    shell:
      secrets: ["GH_TOKEN?", "GITHUB_TOKEN?", "GH_ENTERPRISE_TOKEN?", "GITHUB_ENTERPRISE_TOKEN?"]
      repeatable: true
      json: true
      env: { BASE: "{{ input.base }}" }
      script: |
        fail() { printf '%s\n' "$*" >&2; exit 1; }
        choose() {
          printf '{"remote":"%s","branch":"%s","why":"%s"}' "$(escape "$1")" "$(escape "$2")" "$3"
          exit
        }
        escape() { printf %s "$1" | sed 's/["\\]/\\&/g'; }
        is_remote() { git remote | grep -Fqx -- "$1"; }
        has_branch() {
          git ls-remote --exit-code -- "$1" "refs/heads/$2" >/dev/null && return
          [ $? = 2 ] || fail "The remote $1 cannot be read."
          return 1
        }

        [ -z "$GIT_DIR$GIT_WORK_TREE$GIT_INDEX_FILE" ] ||
          fail "Unset GIT_DIR, GIT_WORK_TREE and GIT_INDEX_FILE. They would turn git on your own checkout."
        git rev-parse --show-toplevel >/dev/null || fail "Start this in a git checkout."
        is_remote origin && default_remote=origin || default_remote=.

        if [ -n "$BASE" ]; then
          remote=$default_remote branch=$BASE
          if [ "${BASE%%/*}" != "$BASE" ] && is_remote "${BASE%%/*}"; then
            remote=${BASE%%/*} branch=${BASE#*/}
          fi
          git check-ref-format "refs/heads/$branch" && has_branch "$remote" "$branch" ||
            fail "The remote $remote has no branch $branch. Push it, or give another base."
          choose "$remote" "$branch" "the base that was asked for"
        fi

        current=$(git branch --show-current)
        remote=$(git config "branch.$current.remote") || remote=
        upstream=$(git config "branch.$current.merge") || upstream=
        case $upstream in
        # An earlier run's branch is dead once its pull request is merged.
        refs/heads/midrun/*) ;;
        refs/heads/*)
          if is_remote "$remote" && has_branch "$remote" "${upstream#refs/heads/}"; then
            choose "$remote" "${upstream#refs/heads/}" "the upstream of the current branch"
          fi
          ;;
        esac

        [ $default_remote = origin ] || choose . HEAD "the current commit, since there is no origin"
        head=$(git ls-remote --symref origin HEAD) || fail "The remote origin cannot be read."
        branch=$(printf '%s\n' "$head" | sed -n 's,^ref: refs/heads/\([^[:space:]]*\)[[:space:]]*HEAD$,\1,p')
        [ -n "$branch" ] || fail "origin has no default branch. Push one, or give a base."
        choose origin "$branch" "the default branch of origin"
    timeout: 5m
