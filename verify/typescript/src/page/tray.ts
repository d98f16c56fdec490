import { visible } from "../visible.js";
import { element, find, quoted } from "./dom.js";
import { type Given, identify, type Role } from "./given.js";
import { roles } from "./words.js";

/** The files that were dropped anywhere on the page, or chosen. Each is listed with what it is taken for. */
export class Tray {
  readonly #box = find("#tray", HTMLElement);
  readonly #input = find("#files", HTMLInputElement);
  readonly #list = find("#given", HTMLElement);
  readonly #clear = find("#clear", HTMLButtonElement);
  /** Each file by its row, from the moment that it is given. */
  readonly #files = new Map<HTMLElement, Promise<Given>>();

  constructor(private readonly changed: () => void) {
    this.#input.addEventListener("change", () => {
      this.#add([...(this.#input.files ?? [])]);
      this.#input.value = ""; // so that the same file, once edited, can be chosen again
    });
    this.#clear.addEventListener("click", () => this.#remove([...this.#files.keys()]));
    document.addEventListener("dragleave", () => this.#box.classList.remove("over"));
    document.addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.#box.classList.add("over");
    });
    document.addEventListener("drop", (event) => {
      this.#box.classList.remove("over");
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.#add([...event.dataTransfer.files]);
    });
  }

  /** Waits until every file is read, and rejects if one cannot be. */
  files(): Promise<Given[]> {
    return Promise.all(this.#files.values());
  }

  #add(files: File[]): void {
    for (const file of files) {
      const remove = Object.assign(element("button", "", "Remove"), { ariaLabel: `Remove ${visible(file.name)}` });
      const row = element("li", "", quoted(file.name), remove);
      remove.addEventListener("click", () => this.#remove([row]));
      this.#list.append(row);
      this.#files.set(
        row,
        read(file).then((given) => {
          remove.before(this.#roleChooser(given));
          return given;
        }),
      );
    }
    this.#update();
  }

  #roleChooser(given: Given): HTMLElement {
    const select = document.createElement("select");
    select.ariaLabel = `What ${visible(given.name)} is`;
    for (const [role, word] of Object.entries(roles)) select.add(new Option(word, role));
    select.value = given.role;
    select.addEventListener("change", () => {
      given.role = select.value as Role;
      this.changed();
    });
    return select;
  }

  #remove(rows: HTMLElement[]): void {
    for (const row of rows) {
      this.#files.delete(row);
      row.remove();
    }
    this.#input.focus();
    this.#update();
  }

  #update(): void {
    this.#box.classList.toggle("filled", this.#files.size > 0);
    this.#clear.hidden = this.#files.size < 2;
    this.changed();
  }
}

async function read(file: File): Promise<Given> {
  const bytes = await file.arrayBuffer().catch(() => {
    const advice = "if it is a folder, add the files in it, and if it is very large, give its digest";
    throw new Error(`the browser cannot read ${file.name}, so remove it: ${advice}`);
  });
  return identify(file.name, new Uint8Array(bytes));
}
