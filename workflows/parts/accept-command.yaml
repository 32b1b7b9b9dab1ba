name: accept-command
description: Ask a person whether a command that a model wrote may be run, and remember a yes for the repository.

# The output is the command that may be run: the proposed one if it is accepted, else the one that was
# accepted last, else empty. The answers are kept outside the repository, where a commit cannot add one.
input:
  type: object
  properties:
    command: { type: string, default: "", maxLength: 2000, description: "The proposal. Without one, nobody is asked." }

start: recall
nodes:
  recall:
    description: It prints the proposal if that is known, and otherwise the command that was accepted last.
    shell:
      repeatable: true
      env: { COMMAND: "{{ input.command | trim }}", ACCEPTED: "{{ 'ask' in outputs and outputs.ask == 'yes' }}" }
      script: |
        folder=${XDG_CONFIG_HOME:-$HOME/.config}/midrun
        # The remote tells this repository from a later clone of another at the same path.
        remote=$(git config remote.origin.url | sed 's,//[^/]*@,//,')
        key="repository.$(cd "$(git rev-parse --git-common-dir)" && pwd -P) $remote.command"
        record() { git config --file "$folder/accepted-commands" "$@"; }
        if [ "$ACCEPTED" = true ]; then
          mkdir -p "$folder"
          # Another run may be writing the file.
          record --fixed-value --replace-all "$key" "$COMMAND" "$COMMAND" ||
            { sleep 1; record --fixed-value --replace-all "$key" "$COMMAND" "$COMMAND"; }
        fi
        record --fixed-value --get "$key" "$COMMAND" || record --get "$key" || true
    next: is_new
  is_new:
    route: input.command | trim not in ["", outputs.recall.stdout | trim] and "ask" not in outputs
    cases: { true: ask, false: done }
  ask:
    checkpoint:
      prompt: |
        The agent proposes this command to check its work. May midrun run it, with your rights, now and in later runs here?

        {{ input.command | trim | indent(4, true) }}

        {% if outputs.recall.stdout -%}
        If not, midrun runs the one that you accepted before: {{ outputs.recall.stdout | trim }}
        {%- else -%}
        If not, the agent runs its own checks, and CI is the gate.
        {%- endif %}
      deadline: 1m
      default: no
    cases: { yes: recall, no: done }
  done:
    compute: outputs.recall.stdout | trim
