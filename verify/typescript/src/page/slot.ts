import { visible } from "../visible.js";
import { find } from "./dom.js";

/** A place for one file, which is dropped on it or chosen through it. */
export class Slot {
  file: File | undefined;
  readonly #box: HTMLElement;
  readonly #title: HTMLElement;
  readonly #remove: HTMLButtonElement;
  readonly #prompt: string;

  constructor(
    name: string,
    private readonly changed: () => void,
  ) {
    this.#box = find(`#${name}-slot`, HTMLElement);
    this.#title = find(`#${name}-slot strong`, HTMLElement);
    this.#remove = find(`#${name}-slot button`, HTMLButtonElement);
    this.#prompt = this.#title.textContent;

    const input = find(`#${name}`, HTMLInputElement);
    input.addEventListener("change", () => {
      this.#set(input.files?.[0]);
      input.value = ""; // so that the same file, once edited, can be chosen again
    });
    this.#remove.addEventListener("click", () => {
      this.#set(undefined);
      input.focus();
    });
    this.#box.addEventListener("dragenter", () => this.#box.classList.add("over"));
    this.#box.addEventListener("dragleave", () => this.#box.classList.remove("over"));
    this.acceptDropsOn(this.#box);
  }

  acceptDropsOn(target: HTMLElement): void {
    target.addEventListener("dragover", (event) => event.preventDefault());
    target.addEventListener("drop", (event) => {
      this.#box.classList.remove("over");
      const file = event.dataTransfer?.files[0];
      if (!file) return;
      event.preventDefault();
      event.stopPropagation();
      this.#set(file);
    });
  }

  #set(file: File | undefined): void {
    this.file = file;
    this.#title.textContent = file ? visible(file.name) : this.#prompt;
    this.#box.classList.toggle("filled", file !== undefined);
    this.#remove.hidden = !file;
    this.changed();
  }
}
