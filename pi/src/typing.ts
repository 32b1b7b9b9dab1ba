// Tells a command that a person typed from one that another extension sent. Pi calls the same handler for both.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { getKeybindings } from "@earendil-works/pi-tui";

/** Pi runs a command within moments of its being submitted. */
const FRESH_MS = 10_000;

export class Typing {
  #submitted: { line: string; at: number }[] = [];
  #stopListening: (() => void) | undefined;

  /** Notes what is in the editor whenever a key that submits it is pressed. Only the terminal UI has one. */
  listen(ctx: ExtensionContext): void {
    this.stop();
    if (ctx.mode !== "tui") return;
    this.#stopListening = ctx.ui.onTerminalInput((key) => {
      const keys = getKeybindings();
      if (keys.matches(key, "tui.input.submit") || keys.matches(key, "app.message.followUp")) {
        this.#submitted = [...this.#fresh(), { line: ctx.ui.getEditorText().trim(), at: Date.now() }];
      }
      return undefined;
    });
  }

  stop(): void {
    this.#stopListening?.();
    this.#stopListening = undefined;
    this.#submitted = [];
  }

  /** Whether a person has just submitted `/workflow` with these words. That vouches for one command only. */
  vouchesFor(words: string): boolean {
    const fresh = this.#fresh();
    this.#submitted = fresh.filter(({ line }) => /^\/workflow\s+(.*)$/s.exec(line)?.[1] !== words.trim());
    return this.#submitted.length < fresh.length;
  }

  #fresh(): { line: string; at: number }[] {
    return this.#submitted.filter(({ at }) => Date.now() - at < FRESH_MS);
  }
}
