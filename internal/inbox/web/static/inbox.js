// The inbox's only script. It carries bytes between the server and a passkey,
// and keeps the page current. The server writes all else.

/**
 * What the server wants of a passkey. All but rpId and user.name are base64.
 * @typedef {object} Options
 * @property {string} challenge
 * @property {string} rpId
 * @property {string} [message] to send back with its signature
 * @property {string} [credential] the one passkey that may sign
 * @property {{id: string, name: string}} [user] for whom to create one
 */

/** @param {string} text */
const decode = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer | null} bytes */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes ?? new ArrayBuffer(0))));

/** How many milliseconds the authority has to answer: a poll, and anything else. */
const patience = { pulse: 4_000, other: 12_000 };

/**
 * @param {string} url
 * @param {URLSearchParams} body
 * @param {string} unanswered what silence means for the reader
 * @returns {Promise<unknown>}
 */
async function post(url, body, unanswered) {
  const response = await fetch(url, { method: "POST", body, signal: AbortSignal.timeout(patience.other) }).catch(() => null);
  /** @type {unknown} */
  const reply = await response?.json().catch(() => null);
  if (!response || !reply) throw new Error(`The authority did not answer. ${unanswered}`);
  if (!response.ok) throw new Error(/** @type {{message: string}} */ (reply).message);
  return reply;
}

/**
 * @param {Options} options
 * @param {{id: string, name: string}} user
 */
async function create({ challenge, rpId }, { id, name }) {
  const es256 = -7, edDSA = -8;
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.create({
    publicKey: {
      challenge: decode(challenge),
      rp: { id: rpId, name: "Countersign" },
      user: { id: decode(id), name, displayName: name },
      pubKeyCredParams: [es256, edDSA].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { residentKey: "required", requireResidentKey: true, userVerification: "required" },
    },
  }));
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return { credential: encode(credential.rawId), publicKey: encode(response.getPublicKey()) };
}

/** @param {Options} options */
async function sign({ challenge, rpId, message = "", credential: only }) {
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({
    publicKey: {
      challenge: decode(challenge),
      rpId,
      allowCredentials: only ? [{ type: "public-key", id: decode(only) }] : [],
      userVerification: "required",
    },
  }));
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return {
    message,
    credential: encode(credential.rawId),
    authenticatorData: encode(response.authenticatorData),
    clientDataJSON: encode(response.clientDataJSON),
    signature: encode(response.signature),
  };
}

/**
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} fields
 */
async function submit(form, fields) {
  const options = /** @type {Options} */ (await post(`${form.action}/options`, fields, "Nothing was signed: try again."));
  if (!("PublicKeyCredential" in window)) throw new Error("This browser has no passkeys. Open the page in another.");
  const answer = await (options.user ? create(options, options.user) : sign(options));
  for (const [name, value] of Object.entries(answer)) fields.set(name, value);
  const reply = /** @type {{location: string}} */ (await post(form.action, fields, "It may have your signature all the same: load the page again to see."));
  for (const field of keptFields(form)) storage()?.removeItem(draftKey(field));
  form.reset();
  history.scrollRestoration = "manual"; // the outcome is at the top of the next page
  scrollTo(0, 0);
  const next = form.dataset["then"] ?? reply.location;
  if (next) location.assign(next);
  else location.reload();
}

/** @param {unknown} error */
function explain(error) {
  if (error instanceof DOMException && error.name === "NotAllowedError") {
    return "The passkey was cancelled or timed out, so nothing was signed.";
  }
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/\d{4}-\d\d-\d\dT[\d:]{8}Z/g, (time) => (Date.parse(time) ? clock.format(new Date(time)) : time));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.matches("[data-passkey]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const fields = new URLSearchParams();
  for (const [name, value] of new FormData(form, event.submitter)) {
    if (typeof value === "string") fields.set(name, value);
  }
  form.ariaBusy = "true";
  form.querySelector(".failure")?.replaceChildren();
  submit(form, fields).catch((/** @type {unknown} */ error) => {
    form.ariaBusy = null;
    form.querySelector(".failure")?.replaceChildren(explain(error));
    form.querySelector(".failure")?.scrollIntoView({ block: "center" });
  });
});

/** A browser may refuse a page its storage. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/** @typedef {HTMLTextAreaElement | HTMLSelectElement} Field */

/** @param {ParentNode} within */
const keptFields = (within) => /** @type {NodeListOf<Field>} */ (within.querySelectorAll("[data-keep]"));

/** @param {Field} field */
const draftKey = (field) => JSON.stringify([document.body.dataset["me"], field.form?.action, field.id]);

// What is typed stays on this device until it is signed.
document.addEventListener("input", ({ target }) => {
  for (const field of keptFields(document)) {
    if (field === target) storage()?.setItem(draftKey(field), field.value);
  }
});

const clock = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });

/**
 * Adds what only the browser knows: the reader's time zone, and what they have typed.
 * @param {ParentNode} part
 */
function complete(part) {
  for (const time of part.querySelectorAll("time")) {
    time.title = clock.format(new Date(time.dateTime));
    if (time.matches(".local")) time.textContent = time.title;
  }
  for (const field of keptFields(part)) {
    const draft = storage()?.getItem(draftKey(field));
    const offered = !(field instanceof HTMLSelectElement) || [...field.options].some((option) => option.value === draft);
    if (draft && offered) field.value = draft;
  }
}

/** @param {string} selector */
function inSight(selector) {
  const box = document.querySelector(selector)?.getBoundingClientRect();
  return box !== undefined && box.bottom > 0 && box.top < innerHeight;
}

/** The live parts as the server last wrote them, whatever has been typed since. */
const parts = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

complete(document);
history.scrollRestoration = "auto";

/**
 * Unlike DOMParser, this needs no exception to the policy on trusted types.
 * @returns {Promise<XMLHttpRequest>}
 */
function fetchPage() {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: patience.other, onerror: reject, ontimeout: reject });
    request.onload = () => { resolve(request); };
    request.open("GET", location.href);
    request.setRequestHeader("Countersign-Live", "1");
    request.send();
  });
}

async function refresh() {
  const known = document.body.dataset["pulse"];
  if (known && (await (await fetch("/inbox/pulse", { signal: AbortSignal.timeout(patience.pulse) })).text()) === known) return;
  const { status, responseXML: page } = await fetchPage();
  if (document.querySelector("[aria-busy]")) return; // a passkey is at work, and a new page will follow
  if (status >= 500 || !page) throw new Error("no answer");
  if (status !== 200) {
    location.reload(); // to say why: signed out, revoked, or gone
    return;
  }
  const focused = document.activeElement?.id;
  const moved = page.getElementById("state")?.textContent !== document.getElementById("state")?.textContent;
  const watching = inSight(".panel");
  for (const part of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (!shown || parts.get(part.id) === part.innerHTML) continue;
    parts.set(part.id, part.innerHTML);
    shown.replaceChildren(...part.childNodes);
    complete(shown);
  }
  // On a phone the panel is far below the outcome. Someone who is reading the diff is left there.
  if (moved && watching && !inSight("#outcome") && !(focused && document.getElementById(focused)?.matches("textarea"))) scrollTo(0, 0);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = page.title;
  document.body.dataset["pulse"] = page.body.dataset["pulse"];
}

while (parts.size > 0) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 15_000 : 2_000));
  const answered = await refresh().then(() => true, () => false);
  document.getElementById("stale")?.toggleAttribute("hidden", answered);
}

export {};
