// The midrun extension for Pi. It relays to `midrun host`, which holds every rule.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import { Connection } from "./connection.ts";
import { renderMessage, tell } from "./display.ts";
import type { Call, Result } from "./protocol.ts";
import tool from "./tool.json" with { type: "json" };
import { MESSAGE_TYPE, TOOL_NAME, keyOf } from "./transcript.ts";
import { Typing } from "./typing.ts";

export default function midrun(pi: ExtensionAPI): void {
  let connection: Connection | undefined;
  const typing = new Typing();
  const call = (request: Call): Promise<Result> => connection?.call(request) ?? Promise.reject(new Error("No session is open."));

  pi.on("session_start", async (_, ctx) => {
    typing.listen(ctx);
    await connection?.close();
    connection = new Connection(pi, ctx);
  });
  pi.on("agent_settled", ({ aborted }) => connection?.settled(aborted));
  pi.on("session_shutdown", async () => {
    typing.stop();
    const closing = connection;
    connection = undefined;
    await closing?.close();
  });

  pi.registerMessageRenderer(MESSAGE_TYPE, renderMessage);

  pi.registerTool({
    name: TOOL_NAME,
    label: "Workflow",
    description: tool.description,
    promptSnippet: "Start, steer and submit steps of durable workflows",
    parameters: tool.parameters,
    exposure: "model-only",
    executionMode: "sequential",
    async execute(toolCallId, fields, _signal, _onUpdate, { sessionManager }) {
      const key = keyOf(sessionManager.getBranch(), sessionManager.getSessionId(), toolCallId);
      const { text, endTurn } = await call({ type: "tool", key, arguments: JSON.stringify(fields) });
      return { content: [{ type: "text", text }], details: { endTurn }, terminate: endTurn };
    },
  });

  pi.registerCommand("workflow", {
    description: "List, start or steer midrun workflows",
    async getArgumentCompletions(text) {
      const found = await call({ type: "complete", text }).catch(() => undefined);
      const items: { value: string; description: string }[] = Array.isArray(found?.value) ? found.value : [];
      return items.length > 0 ? items.map((item) => ({ ...item, label: item.value })) : null;
    },
    async handler(text, ctx) {
      const active = connection;
      const outcome = await call({ type: "command", text, human: typing.vouchesFor(text) }).catch((error: Error) => error);
      // If the session changed meanwhile, `ctx` can no longer be used.
      if (connection !== active) return;
      if (outcome instanceof Error) {
        tell(ctx, outcome.message, "error");
        if (!ctx.hasUI) process.exitCode = 1;
        return;
      }
      tell(ctx, outcome.text, "info");
      await active?.drain();
    },
  });
}
