/** The one line in which the page says what is wrong. */

import { element } from "../dom";
import { prose } from "../prose";

export const LOST = "Lost the server. Trying again…";
const FLASH_MS = 8000;

export class Notice {
  readonly element = element("p", { className: "notice", role: "alert" });
  private outage: string | null = null;
  private written = "";
  private flashed: string | null = null;
  private standing: string | null = null;
  private timer = 0;

  /** What the page shows is out of date, and is dimmed. Without a cause, the server itself is lost. */
  lose(cause: string | null = null): void {
    this.outage = cause ?? LOST;
    this.write();
  }

  regain(): void {
    this.outage = null;
    this.write();
  }

  /** Says something for as long as it holds. */
  stand(message: string | null): void {
    this.standing = message;
    this.write();
  }

  /** Says something for a few seconds. */
  flash(message: string | null): void {
    this.flashed = message;
    clearTimeout(this.timer);
    if (message) this.timer = setTimeout(() => this.flash(null), FLASH_MS);
    this.write();
  }

  private write(): void {
    const message = this.outage ?? this.flashed ?? this.standing ?? "";
    document.body.classList.toggle("stale", this.outage !== null);
    if (message !== this.written) this.element.replaceChildren(...(message ? prose(message) : []));
    this.written = message;
  }
}
