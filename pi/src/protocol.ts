// The frames of `midrun host`, as docs/host-protocol.md describes them.

export const PROTOCOL = 1;
/** The release that this extension belongs to. The binary must be the same one. */
export const VERSION = "0.2.0";

export interface Message {
  id: string;
  kind: "step" | "reminder" | "notice" | "closing" | "follow-up";
  title: string;
  text: string;
  startsTurn: boolean;
}

export interface CardLine {
  tone: "quiet" | "plain" | "good" | "steered" | "warning" | "bad";
  text: string;
}

export interface Failure {
  code: string;
  message: string;
  hint?: string;
  diagnostics?: { file: string; line: number; column: number; message: string; hint: string }[];
}

export interface Result {
  text: string;
  value: unknown;
  endTurn: boolean;
}

export interface TurnOutcome {
  end: "settled" | "aborted" | "error" | "lost";
  text: string;
}

export type Report =
  | { type: "idle"; idle: boolean }
  | { type: "sent"; message: string }
  | { type: "unsent"; message: string; problem?: string }
  | ({ type: "turn"; message: string } & TurnOutcome);

export type Call =
  | { type: "tool"; key: string | undefined; arguments: string }
  | { type: "command"; text: string; human: boolean }
  | { type: "complete"; text: string }
  | { type: "busy" };

/** What the host says of its own accord. */
export type Notice =
  | { type: "ready"; protocol: number; version: string }
  | { type: "owning" }
  | { type: "send"; message: Message }
  | { type: "look" | "abort"; message: string }
  | { type: "card"; lines: CardLine[] }
  | { type: "error"; error: Failure };

export type Frame =
  | Notice
  | ({ type: "result"; call: number } & Result)
  | { type: "refusal"; call: number; error: Failure };

export function describe({ code, message, hint, diagnostics = [] }: Failure): string {
  const places = diagnostics.map((it) => `${it.file}:${it.line}:${it.column}: ${it.message} (${it.hint})`);
  return [`${code}: ${message}`, ...places, ...(hint ? [`Hint: ${hint}`] : [])].join("\n");
}
