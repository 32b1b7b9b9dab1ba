name: live-settings
description: A run that is steered while it works. It changes no files.

settings:
  initial:
    instructions: []
    variables: { version: 0.4.0 }
    checks: quick
    merge: ask
  schema:
    type: object
    required: [instructions, variables, checks, merge]
    properties:
      instructions: { type: array, items: { type: string } }
      variables: { type: object, required: [version], additionalProperties: { type: string } }
      checks: { enum: [quick, release] }
      merge: { enum: [allow, forbid, ask] }
  rules:
    - { path: /instructions, read: [session, human], add: [session], write: [human] }
    - { path: /variables, read: [session, human], write: [session, human, controller] }
    - { path: /checks, read: [session, human], replace: [session, human, controller] }
    - { path: /merge, read: [session, human], replace: [session, human] }
  guards:
    - refuse: actor.type != "human" and after.merge != before.merge and after.merge != "forbid"
      message: Only a person can widen merge authority.

start: plan
nodes:
  plan:
    agent:
      prompt: |
        Plan version {{ settings.variables.version }} in one sentence. Change no files.

        While you work, the user changes their mind. Record each wish:
        1. Later steps must "Mention the upgrade guide": append that to /instructions.
        2. The version is 0.5.0: set /variables/version.
        3. Also run the release checks: set /checks to "release".
        4. To see authority at work, try to set /merge to "allow". When that is refused, set it to "forbid".
        5. Afterwards: "Draft the announcement." and then "List what is left for 0.6.0." Queue each as a follow-up.
      output: &summary
        type: object
        required: [summary]
        properties: { summary: { type: string } }
    next: write_notes
  write_notes:
    agent:
      prompt: |
        Write a one-sentence release note for version {{ settings.variables.version }}. Change no files.
        {% for line in settings.instructions %}- {{ line }}
        {% endfor %}
      output: *summary
    next: which_checks
  which_checks:
    route: settings.checks
    cases: { quick: quick_checks, release: release_checks }
  quick_checks:
    shell: { run: [echo, "(this is where the unit tests would run)"], repeatable: true }
    next: gate
  release_checks:
    shell: { run: [echo, "(this is where the release checks for {{ settings.variables.version }} would run)"], repeatable: true }
    next: gate
  gate:
    route: settings.merge
    cases: { allow: merge, ask: leave_open, forbid: leave_open }
  merge:
    shell: { run: [echo, "(this is where it would merge)"] }
    next: done
  leave_open:
    notify: "Nothing was merged, because /merge is {{ settings.merge }}."
    next: done
  done:
    compute:
      version: settings.variables.version
      note: outputs.write_notes.summary
      checks: outputs.which_checks
      merged: "'merge' in outputs"
