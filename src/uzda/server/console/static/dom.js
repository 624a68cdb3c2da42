// Builds elements. Text only ever becomes text nodes, and what would be invisible in it is spelt out.

const UNSEEN = String.raw`(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
const HARMLESS = String.raw`\r\n|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d|(?<=\p{Emoji})\ufe0f`;
const IN_PROSE = new RegExp(`((?:(?!${HARMLESS})${UNSEEN})+)`, "u");
/** In a value, an odd space or the joiner of an emoji counts too. */
export const IN_VALUES = new RegExp(String.raw`((?:${UNSEEN}|(?! )\p{Zs})+)`, "u");
const SVG = new Set(["svg", "path"]);

const code = (char) => `U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

export const reveal = (text, unseen = IN_PROSE) =>
  text.split(unseen).map((it, i) => (i % 2 ? h("mark.unseen", [...it].map(code).join(" ")) : new Text(it)));

const present = (it) => it !== null && it !== undefined && it !== false && it !== "";

export function fill(element, ...children) {
  const all = new DocumentFragment();
  const nodes = children.flat(Infinity).filter(present).flatMap((it) => (it instanceof Node ? it : reveal(String(it))));
  for (const node of nodes) all.append(node);
  element.replaceChildren(all);
  return element;
}

/** `h("a.row", {href}, …children)`. Attributes that begin with `on` are listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value) || name === "value" || name === "alt") element.setAttribute(name, value ?? "");
  }
  return fill(element, children);
}

/** Keys go by their place, so they work in a Russian layout. A key that is held down counts once. */
export function shortcuts(signal, actions) {
  function press(event) {
    const typing = event.target.matches("input, textarea, select") && event.code !== "Escape";
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !actions[event.code]) return;
    event.preventDefault();
    actions[event.code]();
  }
  document.addEventListener("keydown", press, { signal });
}
