// The live card, the compact form of midrun's messages, and notifications.

import type { ExtensionContext, MessageRenderer, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Text, truncateToWidth } from "@earendil-works/pi-tui";

import type { CardLine } from "./protocol.ts";
import type { Details } from "./transcript.ts";

const WIDGET = "midrun";
const COLOURS = { quiet: "dim", plain: "text", good: "success", steered: "accent", warning: "warning", bad: "error" } as const;

export function showCard(ctx: ExtensionContext, lines: CardLine[]): void {
  if (!ctx.hasUI) return;
  if (lines.length === 0) return ctx.ui.setWidget(WIDGET, undefined);
  // Only the terminal can draw a component.
  if (ctx.mode !== "tui") return ctx.ui.setWidget(WIDGET, lines.map((line) => line.text));
  ctx.ui.setWidget(WIDGET, (_, theme) => cutToWidth(lines, theme));
}

export function tell(ctx: ExtensionContext, text: string, level: "info" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(visible(text.trimEnd()), level);
  else console.error(visible(text.trimEnd()));
}

/** A step shows as its title and first line until it is expanded. What is meant for the user shows whole. */
export const renderMessage: MessageRenderer<Details> = ({ content, details }, { expanded }, theme) => {
  const text = visible(typeof content === "string" ? content : "").trim();
  const title = `▸ ${visible(details?.title ?? "midrun")}`;
  if (expanded || details?.kind === "notice" || details?.kind === "follow-up") {
    return new Text(`${theme.fg("accent", title)}\n${text}`, 0, 0);
  }
  return cutToWidth([{ tone: "steered", text: title }, { tone: "quiet", text: text.split("\n", 1)[0] ?? "" }], theme);
};

function cutToWidth(lines: CardLine[], theme: Theme): Component {
  return {
    render: (width) => lines.map(({ tone, text }) => theme.fg(COLOURS[tone], truncateToWidth(text, width, "…"))),
    invalidate: () => {},
  };
}

/** Keeps users' text from becoming a terminal control sequence. */
function visible(text: string): string {
  return text.replaceAll("\t", "  ").replaceAll(/[^\P{Cc}\n]/gu, "\ufffd");
}
