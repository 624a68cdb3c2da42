// Form fields for data: a call's arguments, and an agent's structured inputs.

import { IN_VALUES, h } from "./dom.js";
import { Exact, parse } from "./json.js";
import { t } from "./words.js";

export const labelled = (name, control, hint) => h("label.field", h("span", name), control, hint && h("small", hint));

const escaped = (text) => text.split("").map((it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
const asJson = (data) => JSON.stringify(data, null, 2).replace(new RegExp(IN_VALUES, "gu"), escaped);

/** A text box would hide or drop unseen characters, so text that has any is edited as JSON. */
function field(name, type, start, hint) {
  const plain = type === "string" && !IN_VALUES.test(start ?? "");
  const numeric = type === "number" || type === "integer";
  const text = start === undefined ? "" : plain ? start : asJson(start);
  const rows = Math.min(text.split("\n").length + Math.floor(text.length / 70), 10);
  const control = numeric ? h("input", { inputmode: "decimal", value: text }) : h("textarea", { rows }, new Text(text));
  function read() {
    if (control.value === text) return undefined;
    if (plain) return control.value;
    try {
      // In "1,200" the comma may part thousands, so only one before one or two digits is read as a point.
      return parse(numeric ? control.value.replace(/,(?=\d\d?\s*$)/, ".") : control.value);
    } catch {
      throw new Error(numeric ? t("{0} must be a number.", name) : t("{0} must be JSON.", name));
    }
  }
  return { name, read, element: labelled(name, control, hint ?? (!plain && !numeric && "JSON")) };
}

function choice(name, values, schema) {
  const options = values.map((it) => h("option", { selected: it === schema.default }, String(it)));
  const control = h("select", h("option", "—"), options);
  return { name, read: () => values[control.selectedIndex - 1], element: labelled(name, control, schema.description) };
}

/** `read` gives only what the person has set, so whatever they left alone stays exactly as it was. */
function group(fields) {
  const read = () => fields.map((it) => [it.name, it.read()]).filter(([, it]) => it !== undefined);
  return { element: h(".fields", fields.map((it) => it.element)), read: () => Object.fromEntries(read()) };
}

export const argumentFields = (args) =>
  group(Object.entries(args).map(([name, it]) => field(name, it instanceof Exact ? "number" : typeof it, it)));

export const inputFields = ({ properties }) =>
  group(Object.entries(properties).map(([name, it]) => {
    const values = it.enum ?? (it.type === "boolean" && [true, false]);
    return values ? choice(name, values, it) : field(name, it.type, it.default, it.description);
  }));
