// The reader's language: phrases, numbers and times. A phrase is its own key in English.

import ru from "./ru.js";

export const language = (localStorage.getItem("language") ?? navigator.language).startsWith("ru") ? "ru" : "en";

export function t(phrase, ...values) {
  const known = language === "ru" && Object.hasOwn(ru, phrase) ? ru[phrase] : phrase;
  return values.length ? known.replace(/\{(\d)\}/g, (_, i) => String(values[i])) : known;
}

const format = (options) => (it) => (it == null ? "—" : new Intl.NumberFormat(language, options).format(String(it)));
export const number = format({ maximumFractionDigits: 1 });
export const percent = format({ style: "percent", maximumFractionDigits: 1 });
export const dollars = format({
  style: "currency", currency: "USD", currencyDisplay: "narrowSymbol",
  maximumFractionDigits: 2, maximumSignificantDigits: 3, roundingPriority: "morePrecision",
});

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1], ["millisecond", 0.001]];
export const unitOf = (seconds) => UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS[3];

export function duration(seconds) {
  if (seconds == null) return "—";
  const [unit, size] = unitOf(seconds);
  return format({ style: "unit", unit, maximumSignificantDigits: 3 })(seconds / size);
}

export function relative(unix) {
  const seconds = Math.round(unix - Date.now() / 1000);
  const [unit, size] = unitOf(seconds);
  return new Intl.RelativeTimeFormat(language, { numeric: "auto" }).format(Math.round(seconds / size), unit);
}

export const moment = (unix) => new Date(unix * 1000).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
export const clock = (unix) => new Date(unix * 1000).toLocaleTimeString(language, { hourCycle: "h23" });
export const day = (iso) => new Date(`${iso}T12:00`).toLocaleDateString(language, { day: "numeric", month: "short" });

export const whom = (by) => (by === "user" ? t("the user") : by ? t("the role {0}", by) : t("an operator"));
