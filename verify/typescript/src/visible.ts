/** Characters that draw nothing, or that move, hide or reorder the text around them. */
const unseen = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** Spells out such characters as JSON does, so that text from the evidence cannot pose as anything else. */
export function visible(text: string): string {
  return text.replace(unseen, (character) =>
    character
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}
