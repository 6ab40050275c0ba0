/** One agent's story of one interval, which the server computes again when it is asked. */

import { explain, type Line, Refusal, type Span } from "../api";
import { element } from "../dom";
import { button } from "./buttons";

export class Why {
  readonly element: HTMLElement;
  private readonly title = element("h2");
  private readonly lines = element("div", { className: "lines", tabIndex: 0 });
  private readonly earlier = button("previous", "The interval before", () => this.tell(this.agent, this.at - 1));
  private readonly later = button("next", "The interval after", () => this.tell(this.agent, this.at + 1));
  private agent = 0;
  private at = 0;
  private request = new AbortController();

  constructor(
    private readonly run: string,
    private readonly lastInterval: () => number,
    private readonly select: (id: number) => void,
  ) {
    const close = button("close", "Close the explanation", () => this.close());
    const top = element("div", { className: "top" }, this.title, this.earlier, this.later, close);
    this.element = element("section", { className: "why", ariaLabel: "Why", hidden: true }, top, this.lines);
  }

  /** Of the interval that began at `at`. */
  async tell(agent: number, at: number): Promise<void> {
    this.request.abort();
    this.request = new AbortController();
    const { signal } = this.request;
    [this.agent, this.at] = [agent, at];
    if (this.element.hidden) this.say("Computing the interval again…");
    Object.assign(this.element, { hidden: false, ariaBusy: "true" });
    this.earlier.disabled = at === 0;
    this.later.disabled = at + 1 >= this.lastInterval();
    try {
      const [title, ...lines] = await explain(this.run, agent, at, signal);
      this.title.replaceChildren(...title.spans.map((span) => this.span(span)));
      this.lines.replaceChildren(...lines.map((line) => this.line(line)));
    } catch (error) {
      if (signal.aborted) return;
      this.say(error instanceof Refusal ? error.message : "The server did not answer.");
    }
    this.element.ariaBusy = "false";
  }

  /** Whether it was open. */
  close(): boolean {
    const wasOpen = !this.element.hidden;
    this.request.abort();
    this.element.hidden = true;
    return wasOpen;
  }

  private say(message: string): void {
    this.title.replaceChildren(`Agent ${this.agent}, from interval ${this.at} to ${this.at + 1}`);
    this.lines.replaceChildren(element("p", { className: "caption" }, message));
  }

  private line({ depth, spans, is_apart }: Line): HTMLElement {
    const made = element("div", { className: is_apart ? "apart" : "" }, ...spans.map((span) => this.span(span)));
    made.style.setProperty("--depth", String(Math.max(depth - 1, 0)));
    return made;
  }

  /** Another agent's name leads to its side of the story. */
  private span({ text, style, agent }: Span): Node | string {
    if (agent === undefined)
      return style ? element(style === "code" ? "code" : "span", { className: `as-${style}` }, text) : text;
    const onclick = () => {
      this.select(agent);
      void this.tell(agent, this.at);
    };
    return element("button", { className: "link", onclick }, text);
  }
}
