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
