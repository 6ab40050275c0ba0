/** The one line in which the page says what is wrong. */

import { element, setText } from "../dom";

export const LOST = "Lost the server. Trying again…";
const FLASH_MS = 8000;

export class Notice {
  readonly element = element("p", { className: "notice", role: "alert" });
  private lost = false;
  private flashed: string | null = null;
  private standing: string | null = null;
  private timer = 0;

  lose(): void {
    this.lost = true;
    this.write();
  }

  regain(): void {
    this.lost = false;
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
    setText(this.element, this.lost ? LOST : (this.flashed ?? this.standing ?? ""));
  }
}
