/** The control in which one of an agent's fields is given a value. It holds text, so that no digit is lost. */

import type { Field } from "../api";
import { element } from "../dom";

export type FieldInput = HTMLInputElement | HTMLSelectElement;

/** `blank` says what it means to leave it empty. */
export function fieldInput(field: Field, blank: string): FieldInput {
  const names = field.kind === "bool" ? ["false", "true"] : Object.keys(field.members ?? {});
  if (!names.length) return element("input", { type: "text", placeholder: blank, spellcheck: false });
  return element("select", {}, new Option(blank, ""), ...names.map((name) => new Option(name, name)));
}

/** What to send for one agent. The run reads text as the field takes it, or says what is wrong with it. */
export function toSend(field: Field, text: string): unknown {
  if (field.kind === "label") return text;
  if (field.kind === "bool") return text === "true";
  if (field.kind === "enum") return field.members?.[text];
  if (field.kind === "vector") return [(text.match(/[^\s,[\]()]+/g) ?? []).map(numberOrText)];
  return field.kind === "ref" && /^(nobody)?$/i.test(text.trim()) ? -1 : text.trim();
}

/** `done` gets what to send, or nothing if the user has left the value as it is. */
export function fieldEditor(field: Field, text: string, done: (given?: unknown) => void): FieldInput {
  const editor = fieldInput(field, "Choose…");
  // The field may have moved on since, so the value that it had is worth sending too. A list therefore starts blank.
  const isTyped = editor instanceof HTMLInputElement;
  if (isTyped) Object.assign(editor, { value: text, placeholder: "" });
  let over = false;

  function end(given?: unknown): void {
    if (over) return;
    over = true;
    done(given);
  }

  editor.ariaLabel = `New ${field.name}`;
  editor.onchange = () => end(toSend(field, editor.value));
  editor.onblur = () => end();
  editor.onkeydown = (event) => {
    if (event.key === "Enter" && isTyped) end(toSend(field, editor.value));
    if (event.key !== "Escape") return;
    event.stopPropagation();
    end();
  };
  return editor;
}

const numberOrText = (text: string) => (Number.isFinite(Number(text)) ? Number(text) : text);
