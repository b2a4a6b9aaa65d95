// The connection to the server. A browser allows six connections to one host, so only one of the
// open tabs listens to the events, and it passes them on to the others.

const OFFLINE =
  "The board has stopped answering. Reload this page or, if the board was restarted, " +
  "open the new address that `sluice board --web` printed.";
const tabs = new BroadcastChannel("board");
let isOffline = false;

export async function get(address) {
  if (isOffline) throw new Error(OFFLINE);
  const response = await fetch(`./${address}`);
  if (response.status !== 403) return response;
  goOffline();
  throw new Error(OFFLINE);
}

export function connect(onNews) {
  tabs.onmessage = (event) => onNews(event.data);

  // A tab in the background may be put to sleep, so the one that was last looked at listens.
  let attempt;
  const volunteer = (steal) => {
    attempt?.abort();
    const mine = (attempt = new AbortController());
    const options = steal ? { steal } : { signal: mine.signal };
    navigator.locks
      .request("board", options, () => listen(mine.signal, onNews))
      .catch(() => attempt === mine && volunteer(false));
  };
  volunteer(!document.hidden);
  document.addEventListener("visibilitychange", () => document.hidden || volunteer(true));
}

function listen(signal, onNews) {
  if (signal.aborted || isOffline) return;
  const events = new EventSource("events");
  events.onmessage = (event) => {
    const news = JSON.parse(event.data);
    onNews(news);
    tabs.postMessage(news);
  };
  return new Promise((resolve) => {
    signal.onabort = () => resolve(events.close());
    events.onerror = () => {
      goOffline();
      resolve(events.close());
    };
  });
}

/** The page never reconnects, because another program may have taken the port by then. */
function goOffline() {
  isOffline = true;
  tabs.close();
  document.getElementById("connection").textContent = OFFLINE;
}
