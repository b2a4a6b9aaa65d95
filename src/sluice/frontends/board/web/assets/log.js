// <run-log src="…">: opens at the log's end, follows it, and fetches more as it is scrolled.
// It holds only a few parts at a time, however long the log is.

import { get } from "./connection.js";
import { parse } from "./morph.js";

const MOST_CHARACTERS = 500_000;
const NEAR = 600;

class RunLog extends HTMLElement {
  #parts = [];
  #work = Promise.resolve();
  #isQueued = false;
  #isOver = false;
  #following = true;

  connectedCallback() {
    if (this.view) return;
    const bar = add(this, "div", "bar");
    this.status = add(bar, "span");
    for (const [name, edge] of [["Start", "after=0"], ["End", ""]]) {
      const button = add(bar, "button");
      button.textContent = name;
      button.onclick = () => this.#queue(() => this.#open(edge));
    }
    this.view = add(this, "pre", "output");
    this.view.tabIndex = 0;
    this.view.role = "region";
    this.view.ariaLabel = this.ariaLabel;
    this.unfinished = add(this.view, "span");
    this.view.onscroll = () => {
      this.#following = Boolean(this.#parts.at(-1)?.at_end) && this.#below() < 8;
      this.catchUp();
    };
    new ResizeObserver(() => this.#keepingPlace(() => {})).observe(this.view);
    this.catchUp();
  }

  catchUp() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#queue(() => {
      this.#isQueued = false;
      return this.#parts.length ? this.#extend() : this.#open("");
    });
  }

  #queue(step) {
    // If the server is gone, the page says so. Any other failure is retried at the next `catchUp`.
    this.#work = this.#work.then(() => this.isConnected && step()).catch(() => {});
  }

  async #open(edge) {
    const part = await this.#fetch(edge);
    for (const old of this.#parts.splice(0)) old.element.remove();
    this.#following = !edge;
    this.#append(part);
    if (edge) this.view.scrollTop = 0;
    this.#describe();
    if (!part.lines && !(part.at_start && part.at_end)) this.catchUp();
  }

  async #extend() {
    const [first, last] = [this.#parts[0], this.#parts.at(-1)];
    if (this.#below() < NEAR && !(last.at_end && this.#isOver)) {
      const part = await this.#fetch(`after=${last.end}`);
      // A log may grow faster than anyone could read it; then only its end matters.
      if (this.#following && !part.at_end) return this.#open("");
      this.#append(part);
      if (!part.at_end) this.catchUp();
    }
    if (this.view.scrollTop < NEAR && !first.at_start && first === this.#parts[0]) {
      this.#prepend(await this.#fetch(`before=${first.start}`));
      this.catchUp();
    }
    this.#describe();
  }

  async #fetch(edge) {
    const part = await (await get(`${this.getAttribute("src")}&${edge}`)).json();
    this.classList.toggle("refused", Boolean(part.error));
    if (part.error) throw new Error((this.status.textContent = part.error));
    return { ...part, element: markup(part.lines) };
  }

  #append(part) {
    const last = this.#parts.at(-1);
    if (last && !part.lines) Object.assign(last, { end: part.end, at_end: part.at_end });
    else {
      this.#parts.push(part);
      this.unfinished.before(part.element);
    }
    if (part.unfinished !== this.shownUnfinished) {
      this.unfinished.replaceChildren(markup((this.shownUnfinished = part.unfinished)));
    }
    this.#isOver = !part.growing;
    this.#keepingPlace(() => this.#trim(() => this.#parts.shift()));
  }

  #prepend(part) {
    this.#keepingPlace(() => this.view.prepend(part.element));
    this.#parts.unshift(part);
    this.#trim(() => {
      this.unfinished.replaceChildren((this.shownUnfinished = ""));
      return this.#parts.pop();
    });
  }

  #trim(take) {
    let size = this.#parts.reduce((sum, part) => sum + part.lines.length, 0);
    while (size > MOST_CHARACTERS && this.#parts.length > 2) {
      const part = take();
      part.element.remove();
      size -= part.lines.length;
      this.#parts[0].at_start &&= part.start > this.#parts[0].start;
      this.#parts.at(-1).at_end &&= part.end < this.#parts.at(-1).end;
    }
  }

  /** For a change above what is in view. */
  #keepingPlace(change) {
    const below = this.#following ? 0 : this.#below();
    change();
    this.view.scrollTop = this.view.scrollHeight - this.view.clientHeight - below;
  }

  #below() {
    return this.view.scrollHeight - this.view.clientHeight - this.view.scrollTop;
  }

  #describe() {
    const isEmpty = !this.shownUnfinished && !this.#parts.some((part) => part.lines);
    if (this.#isOver) this.status.textContent = isEmpty ? "No output" : "Ended";
    else if (isEmpty) this.status.textContent = "No output yet";
    else this.status.textContent = this.#following ? "Following" : "Still running";
  }
}

function add(parent, name, className = "") {
  return parent.appendChild(Object.assign(document.createElement(name), { className }));
}

function markup(html) {
  return parse(`<body><span>${html}</span>`).body.firstChild;
}

customElements.define("run-log", RunLog);
