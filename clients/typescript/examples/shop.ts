import { appendFile } from "node:fs/promises";
import { Countersign } from "countersign";
import { z } from "zod";

export const Refund = z.object({ order: z.string(), amount: z.string() });
export const countersign = new Countersign();

export const refund = countersign.guard("refund", async ({ order, amount }: z.infer<typeof Refund>) => {
  await appendFile("refunds.txt", `${order} ${amount}\n`); // your payment call goes here
  return `Refunded ${amount} for ${order}.`;
});
