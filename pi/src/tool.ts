// The description of the model's one tool. The binary checks the arguments.

const ACTIONS = [
  "list", "start", "status", "pause", "resume", "cancel", "restart",
  "submit", "answer", "update", "change-settings", "queue-follow-up", "remove-follow-up",
];

export const description = `Run and steer durable workflows. Give only the fields of the action.
- list; pause; resume; status, cancel (runId?); restart (runId?, continue?)
- start (workflow, input?), then end your turn: each step arrives as a message
- submit (requestId, output): finish the step that you were sent
- answer (requestId, input); update (requestId, update)
- change-settings (patch, scopeId?, expectedChangeNumber?): when the user changes how later steps should go
- queue-follow-up (prompt): work that the user wants after the run; remove-follow-up (followUpId)`;

// A flat object, because some providers are sent a root `anyOf` as an empty schema. Values that may be
// any JSON have no `type`, because Pi coerces what has one.
export const parameters = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ACTIONS },
    workflow: { type: "string", description: "A name from list, or a path." },
    input: { description: 'For start, the input, usually {"task": "…"}. For answer, the answer.' },
    runId: { type: "string" },
    continue: { type: "boolean", description: "Keep finished work, and begin at the step that failed." },
    requestId: { type: "string" },
    output: { description: "The step's output as a JSON value, not as a string of JSON." },
    update: { type: "object", required: ["key", "data"], properties: { key: { type: "string" }, data: {} } },
    patch: { type: "array", items: { type: "object" }, description: "RFC 6902 operations: op, path, and value or from." },
    scopeId: { type: "string" },
    expectedChangeNumber: { type: "integer" },
    prompt: { type: "string" },
    followUpId: { type: "string" },
  },
} as const;
