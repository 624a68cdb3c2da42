// The box in which a message is written, with its files and structured inputs.

import { fill, h } from "./dom.js";
import { inputFields } from "./fields.js";
import { button, folded, form, icon } from "./parts.js";
import { t } from "./words.js";

const MAX_BYTES = 20_000_000;
// `randomUUID` exists only under HTTPS and on loopback.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const encode = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.slice(reader.result.lastIndexOf(",") + 1) });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** A message that is sent again unchanged keeps its key, so a lost reply cannot make it count twice. */
export function composer(schema, unfolded, deliver) {
  const inputs = schema && inputFields(schema);
  const chips = h(".actions");
  let files = [];
  let last = {};

  function keep(kept) {
    files = kept;
    fill(chips, files.map((file) => button([file.name, " ×"], () => keep(files.filter((it) => it !== file)), "chip")));
  }

  async function submit() {
    const given = inputs?.read() ?? {};
    const any = Object.keys(given).length > 0;
    if (!box.value.trim() && !files.length && !(any && unfolded)) return;
    if (files.reduce((sum, it) => sum + it.size, 0) > MAX_BYTES) throw new Error(t("Files may be 20 MB in all."));
    const body = { text: box.value, files: await Promise.all(files.map(encode)), inputs: any ? given : null };
    const same = JSON.stringify(body);
    if (same !== last.same) last = { same, key: newKey() };
    await deliver(body, { headers: { "idempotency-key": last.key } });
    last = {};
    box.value = "";
    keep([]);
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  }

  function onchange() {
    keep([...files, ...picker.files]);
    picker.value = "";
  }

  const box = h("textarea", { rows: 1, "aria-label": t("Message"), placeholder: t("Message"), onkeydown });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange });
  const attach = h("button.quiet", { type: "button", "aria-label": t("Attach files"), onclick: () => picker.click() }, icon("attach"));
  const details = inputs && Object.assign(folded(t("Inputs"), inputs.element), { open: unfolded });
  const element = form("composer", submit, details, chips, h(".bar", attach, picker, box, h("button.primary", t("Send"))));
  requestAnimationFrame(() => matchMedia("(hover: hover)").matches && box.focus());
  return element;
}
