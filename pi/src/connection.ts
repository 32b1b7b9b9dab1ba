// One Pi session's link to midrun: it keeps a host running, and never lets an error reach Pi.

import { setTimeout as delay } from "node:timers/promises";

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { Sender } from "./sender.ts";
import { showCard, tell } from "./display.ts";
import { Host } from "./host.ts";
import { type Call, type Notice, type Result, describe } from "./protocol.ts";

/** Pi has no event for some ways of becoming idle, such as the end of a manual compaction. */
const POLL_MS = 50;
/** A host that dies is replaced at once, unless it keeps dying. */
const RESTARTS = 5;
const STABLE_MS = 60_000;

export class Connection {
  readonly #ctx: ExtensionContext;
  readonly #sender: Sender;
  readonly #timer: NodeJS.Timeout;
  #host: Host | undefined;
  #deaths: number[] = [];
  #closed = false;
  #draining = false;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#ctx = ctx;
    this.#sender = new Sender(pi, ctx, (report) => this.#host?.report(report));
    this.#timer = setInterval(() => this.#guard(() => this.#host && this.#sender.check()), POLL_MS).unref();
    this.#connect();
  }

  call(call: Call): Promise<Result> {
    return (this.#host ?? this.#connect()).call(call);
  }

  async settled(aborted: boolean): Promise<void> {
    this.#guard(() => {
      this.#sender.settled(aborted);
      if (this.#host) this.#sender.check();
    });
    // Pi starts a turn that is sent from this handler only once the handler has returned.
    const turns = this.#sender.turns;
    if (!aborted) await this.drain(() => this.#sender.turns > turns);
  }

  /** Headless Pi exits as soon as its handlers return, so there they wait while the session has work. */
  async drain(enough: () => boolean = () => false): Promise<void> {
    if (this.#ctx.hasUI || this.#draining) return;
    this.#draining = true;
    const isBusy = () => this.#host?.call({ type: "busy" }).then(({ value }) => value === true, () => false);
    while (!this.#closed && !enough() && (await isBusy())) await delay(POLL_MS);
    this.#draining = false;
  }

  /** After this, Pi's `ctx` throws, and a throw from a timer would end Pi. */
  async close(): Promise<void> {
    this.#guard(() => showCard(this.#ctx, []));
    this.#closed = true;
    clearInterval(this.#timer);
    await this.#host?.close();
  }

  #connect(): Host {
    const host = new Host(this.#ctx.sessionManager.getSessionId(), this.#ctx.cwd, (notice) => this.#guard(() => this.#hear(notice)));
    void host.ended.then((reason) => this.#guard(() => this.#mourn(host, reason)));
    this.#host = host;
    return host;
  }

  #mourn(host: Host, reason: string): void {
    this.#host = undefined;
    this.#deaths = [...this.#deaths.filter((at) => Date.now() - at < STABLE_MS), Date.now()];
    if (host.greeted && this.#deaths.length <= RESTARTS) this.#connect();
    else tell(this.#ctx, reason, "error");
  }

  #hear(notice: Notice): void {
    if (notice.type === "owning") this.#sender.reintroduce();
    else if (notice.type === "send") this.#sender.send(notice.message);
    else if (notice.type === "look") this.#sender.look(notice.message);
    else if (notice.type === "abort") this.#sender.abort(notice.message);
    else if (notice.type === "card") showCard(this.#ctx, notice.lines);
    else if (notice.type === "error") tell(this.#ctx, `midrun: ${describe(notice.error)}`, "error");
    this.#sender.check();
  }

  #guard(work: () => unknown): void {
    if (this.#closed) return;
    try {
      work();
    } catch (error) {
      // Closing parks the run, which loses nothing. Going on could send into the wrong conversation.
      console.error(`midrun: disconnected after an error: ${String(error)}`);
      this.#closed = true;
      void this.close();
    }
  }
}
