// JSON whose numbers keep their digits, from the server to the screen and back.

export class Exact {
  constructor(digits) { this.digits = digits; }
  toString() { return this.digits; }
  toJSON() { return JSON.rawJSON(this.digits); }
  valueOf() { return Number(this.digits); } // for times and plots only
}

export const supported = "rawJSON" in JSON;
export const parse = (text) => JSON.parse(text, (_, it, raw) => (typeof it === "number" ? new Exact(raw.source) : it));
export const isScalar = (it) => it === null || typeof it !== "object" || it instanceof Exact;
