// The line to the server. A browser allows six connections to one host, so of all the open tabs
// one listens to the events and passes them on. access.py explains how a token is renewed.

const RETRY_MS = 1000;
const { key, port } = document.body.dataset;
const tabs = new BroadcastChannel("board");

let token = location.pathname.split("/")[1];
let isLive = true;
let tell;

/** This page's address, without the token. */
export function here() {
  // An entry in the history may have a token from before a restart.
  const address = location.pathname.split("/")[2] + location.search;
  if (location.pathname.split("/")[1] !== token) {
    history.replaceState(history.state, "", `/${token}/${address}`);
  }
  return address;
}

export async function get(address) {
  if (!isLive) throw new Error("whatever answers on this port now may not be the board");
  const response = await fetch(`/${token}/${address}`);
  if (response.status === 403) throw new Error("the token is out of date");
  return response;
}

export function connect({ onNews, onState }) {
  const hear = (message) => {
    isLive = Boolean(message.news);
    token = message.token;
    here();
    onState(isLive);
    if (isLive) onNews(message.news);
  };
  tabs.onmessage = (event) => hear(event.data);
  tell = (news) => {
    hear({ token, news });
    tabs.postMessage({ token, news });
  };

  // A tab in the background may be put to sleep, so the one that was last looked at listens.
  let turn;
  const volunteer = (steal) => {
    turn?.abort();
    const mine = (turn = new AbortController());
    const options = steal ? { steal } : { signal: mine.signal };
    navigator.locks
      .request("board", options, () => listen(mine.signal))
      .catch(() => turn === mine && volunteer(false));
  };
  volunteer(!document.hidden);
  document.addEventListener("visibilitychange", () => document.hidden || volunteer(true));
}

async function listen(signal) {
  while (!signal.aborted) {
    if (await renew().catch(() => false)) await stream(signal);
    if (signal.aborted) return;
    tell(null);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function stream(signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const events = new EventSource(`/${token}/events`);
    events.onmessage = (event) => tell(JSON.parse(event.data));
    // Left alone it would reconnect by itself, to whatever has the port by then.
    events.onerror = signal.onabort = () => resolve(events.close());
  });
}

/** Learn the token of the server that now has the port, if it can prove that it is the board. */
async function renew() {
  const nonce = crypto.randomUUID();
  const answer = await fetch(`/renew/${nonce}`, { signal: AbortSignal.timeout(5000) });
  const { salt, proof } = await answer.json();
  if (proof !== (await sign(salt, `proof ${nonce}`))) return false;
  token = (await sign(salt, "token")).slice(0, 32);
  return true;
}

async function sign(salt, purpose) {
  const bytes = (text) => new TextEncoder().encode(text);
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const secret = await crypto.subtle.importKey("raw", bytes(key), hmac, false, ["sign"]);
  const digest = await crypto.subtle.sign(hmac, secret, bytes(`${port} ${salt} ${purpose}`));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
