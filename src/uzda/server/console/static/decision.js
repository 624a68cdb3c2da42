// Settles one request. Every way takes two steps, and is bound to the request that is on screen with it.

import { path, send } from "./api.js";
import { fill, h, shortcuts } from "./dom.js";
import { argumentFields, labelled } from "./fields.js";
import { button, form, toast } from "./parts.js";
import { t } from "./words.js";

function note(label, required) {
  const box = h("textarea", { rows: 2, required });
  return { element: labelled(label, box), read: () => ({ text: box.value }) };
}

function edits(args) {
  const { element, read } = argumentFields(args);
  return { element, read: () => ({ args: read() }) };
}

const sure = (text, said) => ({ element: h("p", text), read: () => said });

/** Each way: its key, its label, its verdict, and what it asks for. */
function ways({ kind, tool, args, editable }) {
  const reject = (label) => ["R", label, "rejected", () => note(t("Reason, if you wish"))];
  const answer = ["W", t("Answer"), "answered", () => note(t("Your answer"), true)];
  return {
    approval: [
      ["A", t("Approve"), "approved", () => sure(t("Approve {0} exactly as shown?", tool))],
      ...(editable ? [["E", t("Edit"), "approved", () => edits(args), t("Approve with changes")]] : []),
      reject(t("Reject")),
    ],
    question: [answer, reject(t("Decline"))],
    handover: [
      answer,
      ["A", t("Carry on"), "approved", () => sure(t("The agent goes on with no answer from you."))],
      reject(t("Cancel the run")),
    ],
    doubt: [
      ["D", t("It took effect"), "answered", () => sure(t("The call is recorded as done."), { text: "done" })],
      ["A", t("Run it again"), "approved", () => sure(t("If it did take effect, it will happen twice."))],
      reject(t("Leave unresolved")),
    ],
  }[kind];
}

export function decision(request, { subject, signal, keys, onSettled }) {
  const bar = h(".decision");
  const all = ways(request);
  const offer = () =>
    fill(bar, h(".actions", all.map((way, i) =>
      button([way[1], keys && h("kbd", { "aria-hidden": "true" }, way[0])], () => open(way), i ? "" : "primary"))));

  function back() {
    if (bar.querySelector("form")) offer().querySelector("button").focus();
  }

  function open([, label, verdict, ask, confirm = t("Confirm")]) {
    if (!bar.checkVisibility() || bar.querySelector("form")) return;
    const { element, read } = ask();
    async function submit() {
      await send(path`/requests/${request.id}?wait=0`, { verdict, ...read() });
      toast(`${request.tool ?? t(request.kind)}: ${t(verdict)}`);
      if (!signal.aborted) onSettled();
    }
    // The second half of a double click was aimed at the button that stood here before.
    const onclick = (event) => event.detail > 1 && event.preventDefault();
    const yes = h(verdict === "rejected" ? "button.danger" : "button.primary", { onclick }, confirm);
    fill(bar, form("", submit, h("h2", label), element, h(".actions", yes, button(t("Back"), back))));
    subject.scrollIntoView({ block: "nearest" });
    bar.querySelector("input, textarea, button").focus({ preventScroll: true });
  }

  if (keys) {
    shortcuts(signal, { Escape: back, ...Object.fromEntries(all.map((way) => [`Key${way[0]}`, () => open(way)])) });
  }
  return offer();
}
