import { checkFileSize } from "../files/lines.js";
import { verify } from "../index.js";
import { checkPolicySize } from "../witnesses/policy.js";
import { element, find, type Row } from "./dom.js";
import { Slot } from "./slot.js";
import { banner, details, verdictBanner } from "./view.js";
import { sentence, when } from "./words.js";

const root = find("#root", HTMLInputElement);
const stale = find("#stale", HTMLInputElement);
const clock = find("#at", HTMLInputElement);
const packet = new Slot("packet", refresh);
const journal = new Slot("journal", refresh);
const artifact = new Slot("artifact", refresh);
const policy = new Slot("policy", refresh);

// A file dropped beside a slot would otherwise replace the page.
packet.acceptDropsOn(document.documentElement);
for (const input of [root, stale, clock]) input.addEventListener("input", refresh);

type View = [verdict: HTMLElement, ...rest: HTMLElement[]];
let latest = 0;

/** Clears the last verdict at once and drops any that arrives late, so that what is shown is always about what is given. */
function refresh(): void {
  const turn = ++latest;
  const given = root.value.trim() !== "";
  if (!packet.file || !given) {
    show([element("p", "waiting", packet.file ? "Now paste the fingerprint." : given && "Now add the packet.")]);
    return;
  }
  show([element("p", "waiting", "Checking…")]);
  void check(packet.file)
    .catch(failure)
    .then((view) => {
      if (turn === latest) show(view);
    });
}

async function check(file: File): Promise<View> {
  const at = clock.value ? new Date(`${clock.value}Z`) : new Date();
  const checked: Row[] = [["Packet", file.name]];
  if (journal.file) checked.push(["Journal", journal.file.name]);
  if (artifact.file) checked.push(["Published file", artifact.file.name]);
  if (policy.file) checked.push(["Witness policy", policy.file.name]);
  checked.push(
    ["Fingerprint", root.value.trim()],
    [clock.value ? "Time taken as" : "Checked on", when(at.toISOString())],
  );

  const report = await verify(await read(file, checkFileSize), {
    root: root.value,
    journal: journal.file && (await read(journal.file, checkFileSize)),
    artifact: artifact.file && new Uint8Array(await artifact.file.arrayBuffer()),
    witnessPolicy: policy.file && (await read(policy.file, checkPolicySize)),
    allowStale: stale.checked,
    at,
  });
  if (report.reason === "head_stale") find("#more", HTMLDetailsElement).open = true;
  return [verdictBanner(report), ...details(report, checked)];
}

async function read(file: File, checkSize: (size: number, what: string) => void): Promise<Uint8Array> {
  checkSize(file.size, `the file ${file.name}`);
  return new Uint8Array(await file.arrayBuffer());
}

function failure(error: unknown): View {
  const tooOld = !isSecureContext || (error instanceof DOMException && error.name === "NotSupportedError");
  const message = tooOld
    ? "this browser cannot check the signatures: save the page, and open it from disk in a current browser"
    : error instanceof Error
      ? error.message.replace(/\.$/, "")
      : String(error);
  return [banner("unreadable", "", element("p", "", sentence(message)))];
}

function show([verdict, ...rest]: View): void {
  find("#verdict", HTMLElement).replaceChildren(verdict);
  find("#report", HTMLElement).replaceChildren(...rest);
  if (rest.length > 0) verdict.scrollIntoView({ block: "nearest" });
}
