name: review
description: One move of a bounded review-and-fix loop. Other workflows include it.

# An included workflow does not see later changes to its parent's settings. So this one gives a single
# prompt and exits, and its parent enters it again, with fresh instructions and the last output.
input:
  type: object
  required: [task]
  properties:
    task: { type: string, description: What the work is meant to do. }
    base: { type: string, default: HEAD, description: The commit that the work started from. }
    instructions: { type: array, items: { type: string }, default: [] }
    max_fixes: { type: integer, minimum: 0, default: 3 }
    last:
      description: This workflow's output from the entry before.
      type: object
      default: {}
      properties:
        findings: { type: array, items: { type: string }, default: [] }
        fixes: { type: integer, default: 0 }

start: stage
nodes:
  stage:
    route: input.last.findings | length == 0
    cases: { true: review, false: budget }

  review:
    agent:
      prompt: |
        Review the work in this repository as someone who did not write it. It is everything that
        differs from {{ input.base }}, with uncommitted and new files. Change nothing. Report only
        what must be fixed before it can be merged.

        Task: {{ input.task }}
        {% for line in input.instructions %}
        The work must also follow this: {{ line }}
        {%- endfor %}
      output:
        type: object
        required: [findings]
        properties:
          findings: { type: array, items: { type: string }, description: Empty if it can be merged. }
    next: verdict
  verdict:
    route: outputs.review.findings | length == 0
    cases: { true: approved, false: found }
  approved:
    compute: { findings: [], fixes: input.last.fixes, instructions: input.instructions }
    exit: approved
  found:
    compute: { findings: outputs.review.findings, fixes: input.last.fixes }
    exit: found

  budget:
    route: input.last.fixes < input.max_fixes
    cases: { true: fix, false: give_up }
  fix:
    agent:
      prompt: |
        A review of your work on this task found problems. Fix them. Do not push or merge.

        Task: {{ input.task }}
        {% for finding in input.last.findings %}
        - {{ finding }}
        {%- endfor %}
        {% for line in input.instructions %}
        Also: {{ line }}
        {%- endfor %}
      output:
        type: object
        required: [summary]
        properties: { summary: { type: string } }
    next: fixed
  fixed:
    compute: { findings: [], fixes: input.last.fixes + 1 }
    exit: fixed
  give_up:
    fail: "The review still finds problems after {{ input.last.fixes }} fixes: {{ input.last.findings | join('; ') }}"
