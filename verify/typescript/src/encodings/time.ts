// A time is a number of seconds since 1970.

/** How many seconds two clocks may differ by. */
export const skew = 60;

export interface Window {
  notBefore: number;
  notAfter: number;
}

export function formatTime(time: number): string {
  return new Date(time * 1000).toISOString().replace(".000Z", "Z");
}

/** Reads YYYY-MM-DDThh:mm:ssZ. */
export function parseTime(text: unknown): number | undefined {
  if (typeof text !== "string" || !/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(text)) return undefined;
  const time = Date.parse(text) / 1000;
  // Date.parse takes the 30th of February for a day in March.
  return Number.isInteger(time) && formatTime(time) === text ? time : undefined;
}

/** Reads what a person gives in place of the clock: RFC 3339, or a date as its midnight in UTC. */
export function parseMoment(text: string): Date | undefined {
  const form = /^(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d))?$/;
  const [, date = "", clock = "00:00:00", zone = "Z"] = form.exec(text) ?? [];
  const time = new Date(`${date}T${clock}${zone}`);
  return parseTime(`${date}T${clock}Z`) === undefined || Number.isNaN(time.getTime()) ? undefined : time;
}

export function within(time: number, window: Window): boolean {
  return window.notBefore <= time + skew && time < window.notAfter;
}

export function duration(window: Window): number {
  return window.notAfter - window.notBefore;
}

/** Describes a window for a message. */
export function span(window: Window): string {
  return `from ${formatTime(window.notBefore)} to ${formatTime(window.notAfter)}`;
}
