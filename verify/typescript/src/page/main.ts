import { find } from "./dom.js";
import { examine, withRole } from "./examine.js";
import type { Given } from "./given.js";
import { Tray } from "./tray.js";
import { results, unreadable, type View, waiting } from "./view.js";

const root = find("#root", HTMLInputElement);
const digests = find("#digest", HTMLInputElement);
const time = find("#at", HTMLInputElement);
const stale = find("#stale", HTMLInputElement);
const tray = new Tray(refresh);

for (const input of [root, digests, time, stale]) input.addEventListener("input", refresh);
addEventListener("beforeprint", () => {
  for (const result of document.querySelectorAll<HTMLDetailsElement>("details.result")) result.open = true;
});

let latest = 0;

/** Clears the last verdict at once and drops any that arrives late, so that what is shown is always about what is given. */
function refresh(): void {
  const turn = ++latest;
  show(waiting("Checking…"));
  void check()
    .catch(failure)
    .then((view) => {
      if (turn === latest) show(view);
    });
}

async function check(): Promise<View> {
  const files = await tray.files();
  const pinned = root.value.trim() !== "";
  if (withRole(files, "packet").length === 0) return waiting(files.length > 0 || pinned ? askForPacket(files) : "");
  if (!pinned) return waiting("Now paste the fingerprint.");

  const all = await examine(files, {
    root: root.value,
    digests: digests.value,
    time: time.value,
    allowStale: stale.checked,
  });
  if (all.some(({ report }) => report.reason === "head_stale")) find("#more", HTMLDetailsElement).open = true;
  return results(all);
}

function askForPacket(files: readonly Given[]): string {
  if (files.length === 0) return "Now add the packet.";
  return "None of these holds an action, so add a packet. If you meant one of them as that, it is cut short or is another kind of file. For an export, use countersign audit, or countersign extract for one packet.";
}

function failure(error: unknown): View {
  if (!isSecureContext || (error instanceof DOMException && error.name === "NotSupportedError")) {
    return unreadable(
      "this browser cannot check the signatures: save the page, and open it from disk in a current browser",
    );
  }
  return unreadable(error instanceof Error ? error.message.replace(/\.$/, "") : String(error));
}

function show([verdict, ...rest]: View): void {
  find("#verdict", HTMLElement).replaceChildren(verdict);
  find("#report", HTMLElement).replaceChildren(...rest);
  if (rest.length > 0) verdict.scrollIntoView({ block: "nearest" });
}
