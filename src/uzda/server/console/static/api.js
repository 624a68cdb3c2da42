// Talks to the server as the holder of a token.

import { parse } from "./json.js";
import { language, t } from "./words.js";

const STORES = [sessionStorage, localStorage];
export const token = () => STORES.map((it) => it.getItem("token")).find(Boolean);
export const forget = () => STORES.forEach((it) => it.removeItem("token"));
export const remember = (value, lasting) => STORES[Number(lasting)].setItem("token", value);

/** Who is signed in, and the agents that are served. */
export const me = {};

/** A tag for addresses, which escapes what is put into them. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, it]) => it));

async function request(url, { headers, ...options }) {
  const all = { authorization: `Bearer ${token()}`, "content-type": "application/json", "accept-language": language, ...headers };
  const response = await fetch(url, { ...options, headers: all }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(t("The server cannot be reached."));
  });
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && me.user) {
    forget();
    location.reload();
  }
  const { detail = `HTTP ${status}` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(t(detail)), { status, retry: Number(response.headers.get("retry-after")) });
}

const read = async (response) => parse((await response.text()) || "null");
export const get = (url, signal) => request(url, { signal }).then(read);
export const send = (url, body, options) =>
  request(url, { method: "POST", body: JSON.stringify(body), ...options }).then(read);

/** Calls `work` now, and then every few seconds while the tab is in view. Gives a function that hurries the next call. */
export function poll(seconds, signal, work, onTrouble = () => {}) {
  let wake = () => {};
  let hurried = false;
  const hurry = () => {
    hurried = true;
    wake();
  };
  document.addEventListener("visibilitychange", hurry, { signal });
  (async () => {
    for (let first = true; !signal.aborted; first = false) {
      let pause = seconds;
      hurried = false;
      try {
        if (first || !document.hidden) await work();
        onTrouble(null);
      } catch (error) {
        if (signal.aborted) return;
        onTrouble(error);
        pause = Math.max(seconds, error.retry || 0);
      }
      if (!hurried) await new Promise((done) => setTimeout((wake = done), pause * 1000));
    }
  })();
  return hurry;
}

/** Hands over a run's events in batches, as they come. An `EventSource` could not send the token. */
export function follow(run, signal, onEvents, onTrouble) {
  let last = "0";
  async function listen() {
    const response = await request(path`/runs/${run}/events`, { signal, headers: { "last-event-id": last } });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      const lines = piece.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      const events = lines.filter((it) => it.startsWith("data: ")).map((it) => parse(it.slice(6)));
      last = String(events.findLast((it) => it.seq > 0)?.seq ?? last);
      if (events.length) onEvents(events);
    }
  }
  return poll(2, signal, listen, onTrouble);
}
