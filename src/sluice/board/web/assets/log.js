// <run-log src="…">: opens at the log's end, follows it, and fetches more as it is scrolled.
// It holds only a few windows at a time, however long the log is.

import { get } from "./connection.js";
import { parse } from "./morph.js";

const MOST_CHARACTERS = 500_000;
const NEAR = 600;

class RunLog extends HTMLElement {
  #windows = [];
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
      this.#following = Boolean(this.#windows.at(-1)?.at_end) && this.#below() < 8;
      this.catchUp();
    };
    this.catchUp();
  }

  catchUp() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#queue(() => {
      this.#isQueued = false;
      return this.#windows.length ? this.#extend() : this.#open("");
    });
  }

  #queue(step) {
    // If the server is away, the page says so, and its return brings another `catchUp`.
    this.#work = this.#work.then(() => this.isConnected && step()).catch(() => {});
  }

  async #open(edge) {
    const window = await this.#fetch(edge);
    for (const old of this.#windows.splice(0)) old.element.remove();
    this.#following = !edge;
    this.#append(window);
    if (edge) this.view.scrollTop = 0;
    this.#describe();
    if (!window.lines && !(window.at_start && window.at_end)) this.catchUp();
  }

  async #extend() {
    const [first, last] = [this.#windows[0], this.#windows.at(-1)];
    if (this.#below() < NEAR && !(last.at_end && this.#isOver)) {
      const window = await this.#fetch(`after=${last.end}`);
      // A log may grow faster than anyone could read it; then only its end matters.
      if (this.#following && !window.at_end) return this.#open("");
      this.#append(window);
      if (!window.at_end) this.catchUp();
    }
    if (this.view.scrollTop < NEAR && !first.at_start && first === this.#windows[0]) {
      this.#prepend(await this.#fetch(`before=${first.start}`));
      this.catchUp();
    }
    this.#describe();
  }

  async #fetch(edge) {
    const window = await (await get(`${this.getAttribute("src")}&${edge}`)).json();
    this.classList.toggle("refused", Boolean(window.error));
    if (window.error) throw new Error((this.status.textContent = window.error));
    return { ...window, element: markup(window.lines) };
  }

  #append(window) {
    const last = this.#windows.at(-1);
    if (last && !window.lines) Object.assign(last, { end: window.end, at_end: window.at_end });
    else this.#windows.push(window), this.unfinished.before(window.element);
    if (window.unfinished !== this.shownUnfinished) {
      this.unfinished.replaceChildren(markup((this.shownUnfinished = window.unfinished)));
    }
    this.#isOver = !window.growing;
    this.#keepingPlace(() => this.#trim(() => this.#windows.shift()));
  }

  #prepend(window) {
    this.#keepingPlace(() => this.view.prepend(window.element));
    this.#windows.unshift(window);
    this.#trim(() => {
      this.unfinished.replaceChildren((this.shownUnfinished = ""));
      return this.#windows.pop();
    });
  }

  #trim(take) {
    let size = this.#windows.reduce((sum, window) => sum + window.lines.length, 0);
    while (size > MOST_CHARACTERS && this.#windows.length > 2) {
      const window = take();
      window.element.remove();
      size -= window.lines.length;
      this.#windows[0].at_start &&= window.start > this.#windows[0].start;
      this.#windows.at(-1).at_end &&= window.end < this.#windows.at(-1).end;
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
    const isEmpty = !this.shownUnfinished && !this.#windows.some((window) => window.lines);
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
