// Keeps a run in view as it goes, with the controls that the timeline and the chat share.

import { follow, get, me, path, send } from "./api.js";
import { fill, h } from "./dom.js";
import { button, problem, toast } from "./parts.js";
import { t } from "./words.js";

const GAP = 700; // ms between two looks at a busy run, which keeps a page well under the rate limit

/** `onEvent` gets each event once. `onState` gets the run as it stands, after stored events. */
export function live(run, signal, { onEvent, onState }) {
  const trouble = h("");
  const report = (error) => fill(trouble, !signal.aborted && problem(error));
  let looking = false;
  let stale = false;

  async function look() {
    stale = true;
    if (looking) return;
    looking = true;
    while (stale && !signal.aborted) {
      stale = false;
      await get(path`/runs/${run.run}`, signal).then(onState).catch(report);
      await new Promise((done) => setTimeout(done, GAP));
    }
    looking = false;
  }

  const hurry = follow(run.run, signal, (events) => {
    events.forEach(onEvent);
    if (events.some((it) => it.kind !== "delta")) look();
  }, report);
  return { trouble, hurry };
}

export function controls({ run, status }, hurry) {
  const act = (url) => send(url).then(hurry, (error) => toast(error.message));
  const cancel = () => confirm(t("Cancel this run? It cannot go on afterwards.")) && act(path`/runs/${run}/cancel`);
  return [
    status === "failed" && button(t("Resume"), () => act(path`/runs/${run}/resume?wait=0`)),
    ["running", "waiting", "failed"].includes(status) && button(t("Cancel the run"), cancel),
  ];
}

export function rating({ run, user }, saved) {
  async function rate(score) {
    await send(path`/runs/${run}/rating`, { score }, { method: "PUT" });
    stars.forEach((it, i) => (it.ariaPressed = String(i < score)));
    toast(t("Thank you for the rating."));
  }
  const stars = [1, 2, 3, 4, 5].map((score) =>
    h("button", { type: "button", "aria-label": t("Rate {0} of 5", score), "aria-pressed": String(score <= saved),
      onclick: () => rate(score).catch((error) => toast(error.message)) }, "★"));
  return user === me.user && h(".rating", { role: "group", "aria-label": t("Rating") }, stars);
}

/** The reply that is being written. A null piece withdraws it, and any stored event replaces it. */
export function draft(element) {
  let text = "";
  return (event) => {
    text = event.kind === "delta" && event.text !== null ? text + event.text : "";
    fill(element, text);
  };
}
