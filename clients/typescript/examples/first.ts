import { refund } from "./shop.js";

const { by, repeated, reply } = await refund({ order: "ord_7", amount: "25.00" }, { id: "ticket-81", wait: true });
console.log({ by, repeated, reply });
