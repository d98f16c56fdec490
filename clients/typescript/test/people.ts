// What the people around an agent do and see.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

import type { Action } from "countersign";

export async function command(...argv: string[]): Promise<string> {
  return (await promisify(execFile)("countersign", argv)).stdout;
}

export const approve = (action: string) => command("approve", action, "--key", "alice", "--yes");

export const refuse = (action: string) =>
  command("refuse", action, "--key", "alice", "--reason", "Not this one", "--yes");

/** Returns the actions that wait to refund an order. */
export async function pending(order: string): Promise<string[]> {
  const actions = JSON.parse(await command("pending", "--json")) as Action[];
  return actions.filter(({ fields }) => fields.order === order).map(({ action }) => action);
}

/** Returns the action that refunds an order, once somebody has proposed it. */
export async function asked(order: string): Promise<string> {
  for (;;) {
    const [action] = await pending(order);
    if (action !== undefined) return action;
    await setTimeout(100);
  }
}

/** Returns how many times the manual's function has refunded an order. */
export function refunds(order: string): number {
  return readFileSync("refunds.txt", "utf8").split("\n").filter((line) => line.startsWith(order + " ")).length;
}
