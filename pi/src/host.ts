// One `midrun host` process, and the frames to and from it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";

import { type Call, type Frame, type Notice, PROTOCOL, type Report, type Result, VERSION, describe } from "./protocol.ts";

const CALL_TIMEOUT_MS = 120_000;
const EXIT_TIMEOUT_MS = 8000;

export class Host {
  /** Settles, with the reason, when the process has gone. */
  readonly ended: Promise<string>;
  /** Whether it got as far as agreeing on a version. */
  greeted = false;

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #answers = new Map<number, (frame: Frame) => void>();
  readonly #onNotice: (notice: Notice) => void;
  #calls = 0;
  #complaint = "";

  constructor(session: string, cwd: string, onNotice: (notice: Notice) => void) {
    const binary = process.env["MIDRUN_BIN"] || "midrun";
    this.#onNotice = onNotice;
    this.#child = spawn(binary, ["host"], { cwd });
    this.ended = new Promise((resolve) => {
      this.#child.on("error", (error) =>
        resolve(
          `The midrun extension ${VERSION} cannot start the binary \`${binary}\` (${error.message}). ` +
            `Install midrun ${VERSION} on the PATH, or set MIDRUN_BIN.`,
        ),
      );
      this.#child.on("close", (code, signal) =>
        resolve(this.#complaint.trim() || `\`${binary} host\` ended (${signal ?? code}) under the midrun extension ${VERSION}.`),
      );
    });
    // Writing to a process that has died is reported through `ended`.
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#complaint = (this.#complaint + text).slice(-2000);
    });
    // Not readline, which in some Node versions also splits at U+2028.
    let partial = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    this.#write({ type: "hello", protocol: PROTOCOL, version: VERSION, session, pid: process.pid });
  }

  report(report: Report): void {
    this.#write(report);
  }

  /** Throws the refusal, or the reason that there was no answer. */
  async call(call: Call): Promise<Result> {
    const number = ++this.#calls;
    const answered = new AbortController();
    const answer = new Promise<Frame>((resolve) => this.#answers.set(number, resolve));
    const late = delay(CALL_TIMEOUT_MS, "midrun did not answer in time.", { signal: answered.signal });
    this.#write({ ...call, call: number });
    const outcome = await Promise.race([answer, this.ended, late]).finally(() => {
      answered.abort();
      this.#answers.delete(number);
    });
    if (typeof outcome === "string") throw new Error(outcome);
    if (outcome.type === "result") return outcome;
    throw new Error("error" in outcome ? describe(outcome.error) : "midrun gave an answer of an unknown kind.");
  }

  /** Ends its input, which parks the run, and waits until it has let go of the session. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    const stuck = setTimeout(() => this.#child.kill("SIGKILL"), EXIT_TIMEOUT_MS);
    await this.ended;
    clearTimeout(stuck);
  }

  #write(frame: object): void {
    // A reply may end in half a surrogate pair, which is not text. Tool arguments are escaped already.
    const json = JSON.stringify(frame, (_, value: unknown) => (typeof value === "string" ? value.toWellFormed() : value));
    this.#child.stdin.write(`${json}\n`);
  }

  #receive(line: string): void {
    let frame: Frame;
    try {
      frame = JSON.parse(line);
      this.greeted ||= frame.type === "ready";
    } catch {
      this.#complaint = `The binary does not speak protocol ${PROTOCOL} of the midrun extension ${VERSION}.`;
      this.#child.kill();
      return;
    }
    if ("call" in frame) this.#answers.get(frame.call)?.(frame);
    else if (frame.type === "error" && !this.greeted) this.#complaint = describe(frame.error);
    else this.#onNotice(frame);
  }
}
