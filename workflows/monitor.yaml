name: monitor
description: Check something at an interval until a condition holds.
input:
  type: object
  required: [task]
  properties:
    task: { type: string, minLength: 1, description: "What to check, and the condition that ends the watch." }
max_steps: 100000

settings:
  initial: { interval: 10m, instructions: [] }
  schema:
    type: object
    required: [interval, instructions]
    additionalProperties: false
    properties:
      interval: { type: string, pattern: "^([1-9][0-9]{0,5}(s|m|h|d) ?)+$" }
      instructions: { type: array, items: { type: string } }
  rules:
    - { path: /interval, read: [session, human, controller], replace: [session, human, controller] }
    - { path: /instructions, read: [session, human, controller], add: [session], write: [human, controller] }

start: check
nodes:
  check:
    agent:
      prompt: |
        Check this once, now, and say whether its condition holds. Do not wait or poll: you will be asked again.

        {{ input.task }}
        {% for line in settings.instructions %}
        Also: {{ line }}
        {%- endfor %}
        {% if "check" in outputs %}
        Your last report: {{ outputs.check.report }}
        {% endif %}
      output:
        type: object
        required: [holds, report]
        properties: { holds: { type: boolean }, report: { type: string } }
    timeout: 30m
    next: verdict
  verdict:
    route: outputs.check.holds
    cases: { true: done, false: interval }
  interval:
    compute: settings.interval
    next: unchanged
  unchanged:
    description: A new interval overturns this route, which withdraws the wait and starts it afresh.
    route: settings.interval == outputs.interval
    cases: { true: wait, false: interval }
  wait:
    checkpoint:
      prompt: "Not yet: {{ outputs.check.report }}"
      by: [human, controller]
      deadline: "{{ outputs.interval }}"
      default: now
    cases: { now: check }
  done:
    compute: { report: outputs.check.report, checks: visits.check }
