// Signs in, lays out the frame, and shows the page that the address names.

import { forget, get, me, remember, token } from "./api.js";
import { chat } from "./chat.js";
import { contract } from "./contract.js";
import { fill, h } from "./dom.js";
import { labelled } from "./fields.js";
import { inbox } from "./inbox.js";
import { supported } from "./json.js";
import { metrics } from "./metrics.js";
import { empty, form, icon, load } from "./parts.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { language, t } from "./words.js";

const root = document.documentElement;
const PAGES = [
  { name: "inbox", label: t("Inbox"), show: inbox },
  { name: "runs", label: t("Runs"), show: (at) => (at.id ? (me.operates ? run : chat) : runs)(at) },
  { name: "chat", label: t("Chat"), show: chat },
  { name: "contract", label: t("Contract"), show: contract, operators: true },
  { name: "metrics", label: t("Metrics"), show: metrics, operators: true },
];
const brand = () => h(".brand", h("img", { src: "/static/icon.svg", alt: "" }), h("span", "Uzda"));
const tool = (label, content, onclick) => h("button.quiet", { type: "button", title: label, "aria-label": label, onclick }, content);

function settings() {
  function translate() {
    localStorage.setItem("language", language === "ru" ? "en" : "ru");
    location.reload();
  }
  function shade() {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  }
  return [
    language === "ru" ? tool("English", "EN", translate) : tool("Русский", "RU", translate),
    tool(t("Light or dark"), icon("theme"), shade),
  ];
}

function signOut() {
  forget();
  location.replace("/");
}

function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=([\w.-]+)/);
  if (!given) return false;
  remember(given[1], false);
  history.replaceState(null, "", "/");
  return true;
}

function frame() {
  const pages = PAGES.filter((it) => me.operates || !it.operators);
  const links = pages.map((it) => h("a", { href: `#/${it.name}` }, icon(it.name), it.label));
  const main = h("main");
  let visit;

  function route() {
    const [place, search] = location.hash.split("?");
    const [, name = me.operates ? "inbox" : "chat", id] = place.split("/").filter(Boolean);
    const page = pages.find((it) => it.name === name);
    visit?.abort();
    visit = new AbortController();
    links.forEach((it, i) => (it.ariaCurrent = pages[i] === page ? "page" : null));
    document.title = page ? `${page.label} · Uzda` : "Uzda";
    const at = { id: id && decodeURIComponent(id), params: new URLSearchParams(search), signal: visit.signal };
    fill(main, page ? page.show(at) : empty("warning", t("There is no such page.")));
    main.querySelector("h1")?.focus({ preventScroll: true });
  }

  addEventListener("hashchange", () => location.hash.startsWith("#token=") || route());
  route();
  const account = h(".account",
    h(".who", h("strong.clipped", me.user), h("small.clipped", me.roles.join(", "))),
    h(".actions", settings(), tool(t("Sign out"), icon("leave"), signOut)));
  return h(".frame", h("header.rail", brand(), h("nav", links), account), main, h(".toasts", { role: "status" }));
}

function signIn(refused) {
  const box = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  const lasting = h("input", { type: "checkbox" });
  async function submit() {
    if (!/^[!-~]+$/.test(box.value.trim())) throw new Error(t("This token is not valid."));
    remember(box.value.trim(), lasting.checked);
    if (!(await identify())) throw new Error(t("This token is not valid."));
    fill(document.body, frame());
  }
  return h("main.entrance",
    form("card.stack", submit, brand(), h("h1", t("Sign in")),
      refused && h("p.notice.wait", t("Your token is no longer valid.")),
      labelled(t("Token"), box, t("From “uzda token create”, or a JWT of your company's provider.")),
      h("label.line", lasting, t("Stay signed in on this device")),
      h("button.primary", t("Sign in"))),
    h(".actions", settings()));
}

async function identify() {
  try {
    return Object.assign(me, await get("/console/me"));
  } catch (error) {
    if (error.status !== 401) throw error;
    return forget();
  }
}

root.lang = language;
root.dataset.theme = localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
takeTokenFromAddress();
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
load(document.body, async () => {
  if (!supported) return empty("warning", t("This browser is too old to show amounts exactly. Please update it."));
  if (!token()) return signIn(false);
  return (await identify()) ? frame() : signIn(true);
});
