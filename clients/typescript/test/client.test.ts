import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Countersign, CountersignError, RefusedError, WaitingError } from "countersign";

import { approve, asked, command, pending, refuse } from "./people.js";

const countersign = new Countersign();

/** Guards a function, and keeps the arguments of each of its runs. */
function watched(reply: () => unknown = () => "done", client = countersign) {
  const runs: object[] = [];
  const refund = client.guard("refund", (args: object) => {
    runs.push(args);
    return reply();
  });
  return { runs, refund };
}

/** Arguments that the standing approval admits. */
const standing = (name: string) => ({ order: `ord_standing_${name}`, amount: "1" });

test("a call waits, asks once, and runs once", async () => {
  const { runs, refund } = watched(() => ({ at: new Date(0) }));
  const args = { order: "ord_once", amount: "5" };
  const waiting: unknown = await refund(args, { id: "a" }).catch((error: unknown) => error);
  assert.ok(waiting instanceof WaitingError && waiting.action !== undefined);
  const { action } = waiting;
  assert.deepEqual(waiting.approvers, ["alice"]);
  await assert.rejects(refund(args, { id: "a", wait: true, timeout: 50 }), { kind: "waiting", action });
  await assert.rejects(countersign.wait(action, { timeout: 50 }), WaitingError);
  assert.deepEqual(await pending(args.order), [action]);
  assert.deepEqual((await countersign.show(action)).fields, args);
  assert.deepEqual(runs, []);

  await approve(action);
  assert.equal((await countersign.wait(action)).state, "ready");
  const first = await refund(args, { id: "a" });
  const again = await refund(args, { id: "a" });
  const ran = { action, state: "counted", by: "host", outcome: "succeeded" };
  assert.deepEqual(first, { ...ran, repeated: false, reply: { at: new Date(0) } });
  assert.deepEqual(again, { ...ran, repeated: true, reply: { at: "1970-01-01T00:00:00.000Z" } });
  assert.deepEqual(runs, [args]);
  await assert.rejects(countersign.packet(action), CountersignError);
});

test("the options pick the home, the actor and the work item", async () => {
  const env = { PATH: process.env.PATH, COUNTERSIGN_HOME: "nowhere" };
  await assert.rejects(new Countersign({ env }).propose("refund", standing("options")), { message: /nowhere/ });
  await assert.rejects(new Countersign({ as: "nobody" }).propose("refund", standing("options")), { message: /nobody/ });
  const client = new Countersign({ env, home: ".countersign", work: "ticket-9" });
  await assert.rejects(client.propose("refund", standing("options")), { reason: "work_not_open", message: /ticket-9/ });
});

test("a refusal runs nothing", async () => {
  const { runs, refund } = watched();
  await assert.rejects(refund({ order: "ord_large", amount: "501" }), RefusedError);
  const args = { order: "ord_refused", amount: "5" };
  const { action } = await refund.propose(args, { id: "a" });
  await refuse(action);
  await assert.rejects(countersign.wait(action), RefusedError);
  await assert.rejects(refund(args, { id: "a", wait: true }), { kind: "refused", action, message: /Not this one/ });
  assert.deepEqual(runs, []);
});

test("calls that overlap under one id run once, and another id runs again", async () => {
  const { runs, refund } = watched();
  const results = await Promise.allSettled([1, 2, 3].map(() => refund(standing("overlap"), { id: "--a b" })));
  assert.equal(results.filter((result) => result.status === "fulfilled" && !result.value.repeated).length, 1);
  assert.equal(runs.length, 1);
  await refund(standing("overlap"), { id: "b" });
  assert.equal(runs.length, 2);
});

test("the function gets what was approved, whatever the caller changes meanwhile", async () => {
  const { runs, refund } = watched();
  const note = "$(touch x) '\"\n\u2028é😀";
  const args = { order: "ord_changed", amount: "5", note, lines: [0.1, null], absent: undefined };
  const result = refund(args, { wait: true });
  args.amount = "500";
  args.lines.push(2);
  const action = await asked(args.order);
  await approve(action);
  await result;
  assert.deepEqual(runs, [{ order: "ord_changed", amount: "5", note, lines: [0.1, null] }]);
  assert.deepEqual([(await countersign.show(action)).arguments], runs);
});

test("what JSON would change is refused", async () => {
  const { runs, refund } = watched();
  const cycle: object[] = [];
  cycle.push(cycle);
  const values = [NaN, Infinity, 2 ** 60, 1n, [undefined], new Array(1), new Map(), new Date(), Buffer.from("a")];
  for (const value of [...values, Symbol(), () => 1, { toJSON: () => 1 }, cycle, "\ud800"]) {
    await assert.rejects(refund({ ...standing("json"), value }), { kind: "mistaken" });
  }
  await assert.rejects(refund([]), { kind: "mistaken" });
  await assert.rejects(refund(standing("json"), { id: "" }), { kind: "mistaken" });
  await assert.rejects(refund(standing("json"), { id: "\0" }), { kind: "mistaken" });
  await assert.rejects(countersign.call("--help", {}), { kind: "mistaken" });
  assert.deepEqual(runs, []);
});

test("any reply is a success", async () => {
  const cases = [[undefined, null], [1n, "1n"], ["\\ud800 \ud800\n", "\\ud800 \ufffd\n"]];
  for (const [i, [reply, recorded]] of cases.entries()) {
    const { refund } = watched(() => reply);
    assert.equal((await refund(standing("reply"), { id: String(i) })).reply, reply);
    assert.equal((await refund(standing("reply"), { id: String(i) })).reply, recorded);
  }
});

test("a function that threw is not run again", async () => {
  const cause = new Error("The bank is shut");
  const { runs, refund } = watched(() => Promise.reject(cause));
  const failed = { kind: "unconfirmed", reason: "host_failed", message: /bank is shut/ };
  await assert.rejects(refund(standing("throws"), { id: "a" }), { ...failed, cause });
  await assert.rejects(refund(standing("throws"), { id: "a" }), failed);
  assert.equal(runs.length, 1);
});

test("a function whose process died is not run again", async () => {
  const { runs, refund } = watched();
  const dies = `import { Countersign } from "countersign";
    await new Countersign().guard("refund", () => process.exit(7))(${JSON.stringify(standing("dies"))}, { id: "a" });`;
  assert.throws(() => execFileSync(process.execPath, ["--input-type=module", "-e", dies]), { status: 7 });
  await assert.rejects(refund(standing("dies"), { id: "a" }), { kind: "refused", reason: "action_spent" });
  assert.deepEqual(runs, []);
});

test("a process that is killed while it waits leaves the approval to the next", async () => {
  const { runs, refund } = watched();
  const args = { order: "ord_killed", amount: "5" };
  const waits = `import { Countersign } from "countersign";
    await new Countersign().guard("refund", () => {})(${JSON.stringify(args)}, { id: "a", wait: true });`;
  const agent = spawn(process.execPath, ["--input-type=module", "-e", waits]);
  const action = await asked(args.order);
  agent.kill("SIGKILL");
  await approve(action);
  await setTimeout(2500); // a program that still waited would have looked again by now
  await refund(args, { id: "a" });
  assert.deepEqual(runs, [args]);
});

test("a signal ends a wait, and not a function that has begun", async () => {
  const early = new AbortController();
  const late = new AbortController();
  const { runs, refund } = watched(() => late.abort());
  const waits = refund({ order: "ord_aborted", amount: "5" }, { wait: true, signal: early.signal });
  await asked("ord_aborted");
  early.abort();
  await assert.rejects(waits, { name: "AbortError" });
  assert.deepEqual(runs, []);
  assert.equal((await refund(standing("aborted"), { signal: late.signal })).outcome, "succeeded");
});

test("a program that is missing, crashes or says something else runs nothing", async () => {
  const action = `"action":"sha256:${"0".repeat(64)}"`;
  const program = resolve("broken");
  const { runs, refund } = watched(undefined, new Countersign({ program }));
  await assert.rejects(refund({}), { kind: "unreachable", message: /install it/ });
  for (const script of [
    "exit 0",
    "echo panic >&2; exit 2",
    "kill -9 $$",
    "echo true; cat >/dev/null",
    `echo '{"admitted":true}'`,
    `echo '{${action},"admitted":"true"}'`,
    `printf '{${action},"admitted":true}'`,
    `echo hello; echo '{${action},"admitted":true}'`,
    `echo '{${action},"state":"counted","outcome":"succeeded"}'`,
  ]) {
    writeFileSync(program, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    await assert.rejects(refund({}), { kind: "unreachable" }, script);
  }
  assert.equal(runs.length, 0);

  writeFileSync(program, `#!/bin/sh\necho '{${action},"admitted":true}'\n`);
  await assert.rejects(refund({}), { kind: "unconfirmed", message: /the function ran/ });
  assert.equal(runs.length, 1);
});

test("a gateway's call runs once, and leaves a packet that verifies", async () => {
  const args = { repo: resolve("repo.git"), base: "main", head: "feature" };
  await assert.rejects(countersign.call("git.merge", args, { id: "a" }), WaitingError);
  const { action } = await countersign.propose("git.merge", args, { id: "a" });
  await approve(action);
  for (const repeated of [false, true]) {
    const result = await countersign.call("git.merge", args, { id: "a" });
    assert.deepEqual(result, { ...result, action, by: "gateway", outcome: "confirmed", repeated });
  }
  writeFileSync("merge.intoto.jsonl", await countersign.packet(action));
  const report = await command("verify", "merge.intoto.jsonl", "--root", process.env.ROOT ?? "", "--json");
  assert.match(report, /"verdict":"valid"/);
});
