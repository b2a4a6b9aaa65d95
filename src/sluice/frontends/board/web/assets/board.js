// Keeps the page fresh, and moves between pages without loading them anew.
// The server has drawn and worded everything; nothing here formats.

import { connect, get } from "./connection.js";
import { morph, parse } from "./morph.js";
import "./log.js";

const RETRY_MS = 1000;

/** This page's address, without the token. */
const here = () => location.pathname.split("/")[2] + location.search;

let shown = here();
let fetching = false;
let again = false;

async function refresh() {
  again = true;
  if (fetching) return;
  fetching = true;
  try {
    while (again) {
      again = false;
      const wanted = here();
      const page = parse(await (await get(wanted)).text());
      if (wanted === here()) show(page, wanted);
    }
  } catch {
    setTimeout(refresh, RETRY_MS);
  } finally {
    fetching = false;
  }
}

function show(page, address) {
  const board = document.getElementById("board");
  const isAnother = address.split("&")[0] !== shown.split("&")[0];
  if (isAnother) board.querySelector("main").replaceChildren();
  morph(board, page.getElementById("board"));
  document.title = page.title;
  if (isAnother) {
    board.querySelector("main").focus({ preventScroll: true });
    scrollTo(0, history.state?.scrolled ?? 0);
  }
  shown = address;
  for (const log of document.querySelectorAll("run-log")) log.catchUp();
}

document.addEventListener("click", (event) => {
  const href = event.target.closest("#board a[href]")?.getAttribute("href");
  if (!href || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.replaceState({ scrolled: scrollY }, "");
  if (new URL(href, location).href !== location.href) history.pushState(null, "", href);
  refresh();
});

addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

connect(({ badge }) => {
  document.title = badge + document.title.replace(/^\(\d+\) /, "");
  if (!document.hidden) refresh();
});
