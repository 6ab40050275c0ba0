/** Sets a message of the server's, which was written for a terminal, as a sentence on a page. */

import { element } from "./dom";

/** Commands and names come between backticks. What a run is waiting for comes as the tail of a progress bar. */
export function prose(message: string): (Node | string)[] {
  const text = message.replace(/^waiting: /, "").replace(/^waiting /, "The run is waiting ");
  const sentence = /^.*[\w`]$/.test(text) ? `${text}.` : text;
  return sentence.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}
