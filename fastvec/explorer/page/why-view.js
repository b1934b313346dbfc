// Why are these two close? The contexts that they share, their passages, and the counts behind it all.

import { addressWith, choice, settings } from "./address.js";
import { card, counted, decimal, h, meter, note, passageList, switcher, table, whole, wordLink } from "./elements.js";
import { findWord, typedForm } from "./question.js";
import { listedWords, wordBox, wordListEditor } from "./search.js";

/**
 * @typedef {import("./data.js").Contexts} Contexts
 * @typedef {import("./space.js").Space} Space
 */

const SHARED = 10;

/**
 * How often two words meet, and their PPMI.
 * @param {Contexts} contexts
 * @param {number} a
 * @param {number} b
 */
function meeting({ starts, columns, counts, hundredths }, a, b) {
  const [row, column] = a > b ? [a, b] : [b, a];
  let [low, high] = [starts[row], starts[row + 1]];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (columns[middle] === column) return { count: counts[middle], ppmi: hundredths[middle] / 100 };
    if (columns[middle] < column) low = middle + 1;
    else high = middle;
  }
  return null;
}

/**
 * The contexts that both words favour most. PPMI alone would put first the rare words that they met by luck.
 * @param {Contexts} contexts
 * @param {number[]} pair
 */
function sharedContexts(contexts, [a, b]) {
  const shared = [];
  for (let id = 0; id < contexts.starts.length - 1; id++) {
    const first = id !== a && id !== b && meeting(contexts, a, id);
    const second = first && meeting(contexts, b, id);
    if (!first || !second) continue;
    const merit = Math.min(first.ppmi * Math.log(first.count + 0.2), second.ppmi * Math.log(second.count + 0.2));
    if (merit > 0) shared.push({ id, merit, meetings: [first, second] });
  }
  return shared.sort((x, y) => y.merit - x.merit).slice(0, SHARED);
}

/**
 * @param {Contexts} contexts
 * @param {number[]} pair
 * @param {ReturnType<typeof sharedContexts>} shared
 */
function sharedCard(contexts, pair, shared) {
  const most = Math.max(...shared.flatMap(({ meetings }) => meetings.map(({ ppmi }) => ppmi)));
  const columns = [{ title: "Context" }, ...pair.map((id) => ({ title: ["Times near ", wordLink(id)], kind: "bar" }))];
  const rows = shared.map(({ id, meetings }) => [
    wordLink(id),
    ...meetings.map(({ count, ppmi }, k) => meter(ppmi / most, whole(count), k ? "against" : "")),
  ]);
  const meaning = `Near is within ${counted(contexts.window, "word")}. A bar shows how far the count exceeds chance (PPMI).`;
  const body = rows.length ? [table(columns, rows), note(meaning)] : note("No word is unusually common near both.");
  return card("shared", "Contexts they share", null, body);
}

/**
 * @param {Contexts} contexts
 * @param {number[]} ids
 * @param {Space} space
 */
function heatCard(contexts, ids, space) {
  const values = choice("values", ["ppmi", "counts", "shifted"]);
  const shifts = [...new Set([contexts.shift, 2, 5, 15])].map(String);
  const shift = choice("shift", shifts);
  /** @param {number} a @param {number} b */
  const valueAt = (a, b) => {
    const cell = meeting(contexts, a, b);
    if (!cell) return contexts.least > 1 ? NaN : 0;
    return values === "counts" ? cell.count : Math.max(cell.ppmi - (values === "ppmi" ? 0 : Math.log(+shift)), 0);
  };
  const grid = ids.map((a) => ids.map((b) => valueAt(a, b)));
  const scale = values === "counts" ? Math.log1p : Number;
  const most = scale(Math.max(0, ...grid.flat().filter(Boolean))) || 1;
  /** @param {number} value */
  const cellFor = (value) => {
    const text = Number.isNaN(value) ? "·" : values === "counts" || !value ? whole(value) : decimal(value);
    return h("td", { class: value ? null : "empty", style: `--heat: ${scale(value || 0) / most}` }, text);
  };
  const head = ids.map((id) => h("th", { scope: "col" }, wordLink(id)));
  const rows = ids.map((id, k) => h("tr", {}, h("th", { scope: "row" }, wordLink(id)), grid[k].map(cellFor)));
  const heat = h("table", { class: "heat" }, h("thead", {}, h("tr", {}, h("td"), head)), h("tbody", {}, rows));
  const options = [
    ["counts", "Counts"],
    ["ppmi", "PPMI"],
    ["shifted", "Shifted PPMI"],
  ];
  const meanings = {
    counts: `How often two words stand within ${counted(contexts.window, "word")}. Frequent words meet everything.`,
    ppmi: "The logarithm of how many times more often two words meet than by chance, or 0 if they meet less.",
    shifted: "PPMI less ln k, or 0. Skip-gram with k noise words learns much the same table.",
  };
  const shiftOptions = shifts.sort((a, b) => +a - +b).map((k) => [k, `k = ${k}`]);
  return card(
    "heat",
    "How often words meet",
    switcher("Values", "values", options, values),
    h(
      "div",
      { class: "scrolls", tabindex: 0, role: "group", "aria-label": "Heat table", "data-scrolls": "heat" },
      heat,
    ),
    note(meanings[values], contexts.least > 1 && ` A dot is a pair that met under ${contexts.least} times.`),
    values === "shifted" && switcher("Shift", "shift", shiftOptions, shift),
    wordListEditor(ids, space),
  );
}

/**
 * @param {import("./question.js").Question} question
 * @param {Space} space
 * @param {Contexts} contexts
 */
export function whyView({ terms }, space, contexts) {
  const a = terms[0].id;
  const asked = [{ id: a, sign: 1 }];
  const named = settings().get("with");
  const candidates = [named ? findWord(named) : undefined, terms[1]?.id];
  const b = candidates.find((id) => id !== undefined && space.has(id)) ?? space.nearest(asked, 1)[0]?.id ?? a;
  const shared = sharedContexts(contexts, [a, b]);
  const [{ cosine }] = space.measure(asked, [b]);
  // The most frequent word shows what PPMI is for: its counts are the highest, and they mean nothing.
  const usual = [...new Set([a, b, ...shared.slice(0, 4).map(({ id }) => id), 0])].filter((id) => space.has(id));
  const boxes = [
    wordBox("first-word", "First word", space, (id) =>
      addressWith({ q: typedForm(id), with: typedForm(b), word: null }),
    ),
    wordBox("second-word", "Second word", space, (id) => addressWith({ with: typedForm(id), word: null })),
  ];
  const title = h("h1", {}, wordLink(a), h("span", { class: "operator" }, " and "), wordLink(b));
  const summary = note(`Their cosine is ${decimal(cosine)}. Words come close when the same words surround them.`);
  const quotes = [a, b].map((id, k) => card(`passages-${k}`, [wordLink(id), " in the text"], null, passageList(id)));
  return [
    h(
      "div",
      { class: "top" },
      h("div", { class: "heading" }, title, summary),
      h("div", { class: "chips" }, note("Change"), boxes),
    ),
    h(
      "div",
      { class: "columns" },
      sharedCard(contexts, [a, b], shared),
      heatCard(contexts, listedWords(space) ?? usual, space),
    ),
    h("div", { class: "columns" }, quotes),
  ];
}
