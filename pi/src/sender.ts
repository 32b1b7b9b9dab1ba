// Carries one message at a time into Pi, and reports what becomes of it. It decides nothing.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Message, Report, TurnOutcome } from "./protocol.ts";
import { type Details, MESSAGE_TYPE, entriesAfter, outcomeOf, ownDetails } from "./transcript.ts";

/** Quitting aborts the turn just before it shuts down, and that must not be taken for Escape. */
const ABORT_DELAY_MS = 400;
/** How long Pi may sit idle without a message that it was handed before that counts as lost. */
const APPEND_TIMEOUT_MS = 10_000;

interface Flight {
  id: string;
  /** When Pi was last busy after being handed the message. A message that was only looked for has none. */
  handedAt?: number;
  /** The host has been told that it is on the branch. */
  confirmed: boolean;
  abortWanted: boolean;
  ended?: { outcome: TurnOutcome; reportAt: number };
}

export class Sender {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #report: (report: Report) => void;
  #flight: Flight | undefined;
  /** The host has been told that Pi is idle, and has not sent anything since. */
  #offered = false;
  /** How many turns it has started. */
  turns = 0;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, report: (report: Report) => void) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#report = report;
  }

  /** A new owner has been told nothing yet. A message that Pi was handed is still in flight. */
  reintroduce(): void {
    this.#offered = false;
    if (this.#flight) this.#flight.confirmed = false;
  }

  /** There is no `await` in here, so nothing can change between the checks and the send. */
  send({ id, kind, title, text, startsTurn }: Message): void {
    this.#offered = false;
    if (this.#flight?.id === id || entriesAfter(this.#branch(), id)) return this.look(id);
    if (this.#flight || !this.#isIdle()) return this.#report({ type: "unsent", message: id });
    this.#flight = { id, handedAt: Date.now(), confirmed: false, abortWanted: false };
    this.turns += Number(startsTurn);
    const details: Details = { id, kind, title };
    this.#pi.sendMessage({ customType: MESSAGE_TYPE, content: text, display: true, details }, { triggerTurn: startsTurn });
  }

  look(id: string): void {
    this.#flight = this.#flight?.id === id ? { ...this.#flight, confirmed: false } : { id, confirmed: false, abortWanted: false };
  }

  abort(id: string): void {
    if (this.#flight?.id === id) this.#flight.abortWanted = true;
  }

  /** Pi has settled. That ends our turn only if the branch shows our message. */
  settled(aborted: boolean): void {
    const flight = this.#flight;
    const entries = flight && !flight.ended && entriesAfter(this.#branch(), flight.id);
    if (!entries) return;
    const outcome = outcomeOf(entries, { aborted });
    flight.ended = { outcome, reportAt: Date.now() + (outcome.end === "aborted" ? ABORT_DELAY_MS : 0) };
  }

  /** Reports whatever has become true. */
  check(): void {
    if (this.#flight && this.#land(this.#flight)) this.#flight = undefined;
    if (this.#flight || this.#offered || !this.#isIdle()) return;
    this.#offered = true;
    this.#report({ type: "idle", idle: true });
  }

  /** Whether the flight is over. */
  #land(flight: Flight): boolean {
    const { id: message, ended } = flight;
    const idle = this.#ctx.isIdle();
    if (flight.confirmed && !idle && !ended && !flight.abortWanted) return false;
    const branch = this.#branch();
    const entries = entriesAfter(branch, message);
    if (!entries && !ended) return this.#miss(flight, idle);
    if (!flight.confirmed) this.#report({ type: "sent", message });
    flight.confirmed = true;
    if (branch.some((entry) => ownDetails(entry)?.id === message && ownDetails(entry)?.kind === "notice")) return true;
    if (ended ? Date.now() < ended.reportAt : !idle) {
      if (flight.abortWanted && !ended) this.#ctx.abort();
      flight.abortWanted = false;
      return false;
    }
    // Pi looks idle for a moment before it says how a turn that it ran for us has settled.
    if (!ended && flight.handedAt !== undefined) return false;
    this.#report({ type: "turn", message, ...(ended?.outcome ?? outcomeOf(entries ?? [])) });
    return true;
  }

  /** The message is not on the branch. While Pi is busy, or has only just been handed it, it may yet appear. */
  #miss(flight: Flight, idle: boolean): boolean {
    const { id: message, handedAt } = flight;
    if (!idle && handedAt !== undefined) flight.handedAt = Date.now();
    if (!idle || (handedAt !== undefined && Date.now() - handedAt < APPEND_TIMEOUT_MS)) return false;
    this.#report(handedAt === undefined ? { type: "unsent", message } : { type: "unsent", message, problem: "Pi dropped the message" });
    return true;
  }

  #isIdle(): boolean {
    return this.#ctx.isIdle() && !this.#ctx.hasPendingMessages();
  }

  #branch(): ReturnType<ExtensionContext["sessionManager"]["getBranch"]> {
    return this.#ctx.sessionManager.getBranch();
  }
}
