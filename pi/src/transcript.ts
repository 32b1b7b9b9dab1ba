// What the active branch shows of a message and its turn.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";

import type { Message, TurnOutcome } from "./protocol.ts";

export const MESSAGE_TYPE = "midrun";
export const TOOL_NAME = "workflow";

/** Kept with a message's entry. Pi never shows it to the provider. */
export type Details = Pick<Message, "id" | "kind" | "title">;

/** The entries after the message, if it is on this branch. */
export function entriesAfter(branch: SessionEntry[], id: string): SessionEntry[] | undefined {
  const index = branch.findLastIndex((entry) => ownDetails(entry)?.id === id);
  return index < 0 ? undefined : branch.slice(index + 1);
}

export function ownDetails(entry: SessionEntry): Partial<Details> | undefined {
  return entry.type === "custom_message" && entry.customType === MESSAGE_TYPE ? (entry.details ?? {}) : undefined;
}

/**
 * How the turn that `entries` begin with ended. If `witnessed` is given, Pi ran without a break from
 * the message until it settled, so what the user typed meanwhile steered this same turn. Otherwise
 * the user's next words began another.
 */
export function outcomeOf(entries: SessionEntry[], witnessed?: { aborted: boolean }): TurnOutcome {
  let outcome: TurnOutcome = { end: "lost", text: "" };
  let finished = false;
  for (const entry of entries) {
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") {
      if (finished) return outcome;
      if (!witnessed) break;
    } else if (message.role === "assistant") {
      const text = message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
      finished = message.stopReason === "stop" || message.stopReason === "length";
      if (message.stopReason === "error") outcome = { end: "error", text: message.errorMessage ?? "" };
      else outcome = { end: finished || (witnessed && message.stopReason === "toolUse") ? "settled" : "lost", text };
    } else if (message.role === "toolResult" && message.toolName === TOOL_NAME && endsTurn(message.details)) {
      outcome = { end: "settled", text: outcome.text };
    }
  }
  if (witnessed?.aborted) return { end: "aborted", text: "" };
  // A turn that was seen to end without any reply would end the same way if it were sent again.
  if (witnessed && outcome.end === "lost") return { end: "error", text: "the turn ended without a reply" };
  return outcome;
}

function endsTurn(details: unknown): boolean {
  return typeof details === "object" && details !== null && "endTurn" in details && details.endTurn === true;
}

/** A request ID for a tool call. A provider's own IDs can repeat or be empty; its entry's cannot. */
export function keyOf(branch: SessionEntry[], session: string, toolCallId: string): string | undefined {
  const entry = branch.findLast((it) => it.type === "message" && it.message.role === "assistant");
  if (entry?.type !== "message" || entry.message.role !== "assistant") return undefined;
  const places = entry.message.content.flatMap((part, index) => (part.type === "toolCall" && part.id === toolCallId ? [index] : []));
  return places.length === 1 ? `${session.slice(0, 128)}/${entry.id}/${places[0]}` : undefined;
}
