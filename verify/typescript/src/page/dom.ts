import { visible } from "../visible.js";

export type Child = Node | string | undefined | false;

/** Makes an element. Every string becomes a text node, so nothing in the evidence is ever read as markup. */
export function element(tag: keyof HTMLElementTagNameMap, className: string, ...children: Child[]): HTMLElement {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

/** Sets a name from the evidence apart from the page's own words, in weight and in direction of writing. */
export function quoted(text: string): HTMLElement {
  return element("bdi", "", text);
}

export function card(className: string, title: string, ...children: Child[]): HTMLElement {
  return element("section", `card ${className}`, element("h2", "", title), ...children);
}

export type Row = [name: string, value: string];

export function definitions(rows: Row[]): HTMLElement {
  const list = element("dl", "");
  for (const [name, value] of rows) list.append(element("dt", "", name), element("dd", "", element("code", "", value)));
  return list;
}

export function find<T extends Element>(selector: string, type: new () => T): T {
  const node = document.querySelector(selector);
  if (!(node instanceof type)) throw new Error(`the page lacks ${selector}`);
  return node;
}
