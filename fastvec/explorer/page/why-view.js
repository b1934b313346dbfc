// Why are these two close? The contexts that they share, their passages, and the counts behind it all.

import { addressWith, amendAddress, choice, settings } from "./address.js";
import { readingNote } from "./answer.js";
import { page } from "./data.js";
import { card, counted, decimal, h, meter, note, switcher, table, whole, wordLink } from "./elements.js";
import { refusal } from "./no-answer.js";
import { originNote, passageCard } from "./passages.js";
import { wordBox } from "./search.js";
import { findWord, typedForm } from "./spelling.js";
import { listedWords, wordListEditor } from "./word-lists.js";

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
 * @param {Space} space
 */
function sharedCard(contexts, pair, shared, space) {
  const most = Math.max(...shared.flatMap(({ meetings }) => meetings.map(({ ppmi }) => ppmi)));
  const columns = [{ title: "Context" }, ...pair.map((id) => ({ title: ["Times near ", wordLink(id)], kind: "bar" }))];
  const rows = shared.map(({ id, meetings }) => [
    wordLink(id),
    ...meetings.map(({ count, ppmi }, k) => meter(ppmi / most, whole(count), k ? "against" : "")),
  ]);
  const meaning = `Near is within ${counted(contexts.window, "word")}. A bar shows how far the count exceeds chance (PPMI).`;
  const rare = pair.find((id) => !contexts.isCounted[id]);
  const lack =
    rare === undefined
      ? note("No word is unusually common near both.")
      : note(
          wordLink(rare),
          space.isCutOtherwise(rare)
            ? " has no counts, since the text was cut otherwise."
            : " is too rare in the corpus for its contexts to be counted.",
        );
  const body = rows.length ? [table(columns, rows), note(meaning)] : lack;
  return card("shared", "Contexts they share", null, body);
}

/**
 * @param {Contexts} contexts
 * @param {number[]} ids
 * @param {Space} space
 * @param {number} usualShift
 */
function heatCard(contexts, ids, space, usualShift) {
  const values = choice("values", ["ppmi", "counts", "shifted"]);
  const shifts = [...new Set([usualShift, 2, 5, 15])].map(String);
  const shift = choice("shift", shifts);
  /** @param {number} a @param {number} b */
  const valueAt = (a, b) => {
    if (!contexts.isCounted[a] || !contexts.isCounted[b]) return null;
    const cell = meeting(contexts, a, b);
    if (!cell) return contexts.least > 1 ? NaN : 0;
    return values === "counts" ? cell.count : Math.max(cell.ppmi - (values === "ppmi" ? 0 : Math.log(+shift)), 0);
  };
  const grid = ids.map((a) => ids.map((b) => valueAt(a, b)));
  const scale = values === "counts" ? Math.log1p : Number;
  const most = scale(Math.max(0, ...grid.flat().map((value) => value || 0))) || 1;
  /** @param {number | null} value */
  const cellFor = (value) => {
    if (value === null) return h("td", { class: "empty" }, "–");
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
    note(
      meanings[values],
      contexts.least > 1 && ` A dot is a pair that met under ${contexts.least} times.`,
      grid.flat().includes(null) && " A dash is for a word that is too rare in the corpus to be counted",
      grid.flat().includes(null) &&
        (ids.some((id) => space.isCutOtherwise(id)) ? ", or that is cut otherwise there." : "."),
    ),
    values === "shifted" && switcher("Shift", "shift", shiftOptions, shift),
    wordListEditor("word", ids, space),
  );
}

/**
 * Offers pairs, of a question that has more words.
 * @param {number[]} ids
 */
function tooManyWords(ids) {
  const pairs = ids.slice(0, 5).flatMap((a, k) => ids.slice(k + 1, 5).map((b) => [typedForm(a), typedForm(b)]));
  const chips = pairs.map(([a, b]) => {
    const href = addressWith({ q: a, with: b, word: null });
    return h("a", { class: "chip word", href }, h("bdi", {}, a), " and ", h("bdi", {}, b));
  });
  return refusal(
    "Which two words?",
    `This view explains a pair, and the question has ${ids.length} words.`,
    "Try",
    chips,
  );
}

/**
 * The second word of the pair, if the address has one. One that the page chose gives way in a set that lacks it.
 * @param {Space} space
 */
export function secondWord(space) {
  const nearest = settings().get("nearest") ?? "";
  return settings().get("with") ?? (space.has(findWord(nearest, space) ?? -1) ? nearest : null);
}

/**
 * @param {import("./question.js").Question} question
 * @param {Space} space
 * @param {import("./data.js").Evidence} evidence
 */
export function whyView(question, space, evidence) {
  const ids = question.terms.map(({ id }) => id);
  if (ids.length > 2) return [tooManyWords(ids)];
  const contexts = page.contexts[evidence.contexts];
  const asked = [{ id: ids[0], sign: 1 }];
  const [a, b = space.nearest(asked, 1)[0]?.id ?? a] = ids;
  // Another set then explains the same pair. Unlike a word that the reader chose, it lasts only while the view does.
  if (ids.length < 2) amendAddress({ nearest: typedForm(b) });
  const shared = sharedContexts(contexts, [a, b]);
  const [{ cosine }] = space.measure(asked, [b]);
  // The most frequent word shows what PPMI is for: its counts are the highest, and they mean nothing.
  const usual = [...new Set([a, b, ...shared.slice(0, 4).map(({ id }) => id), 0])].filter((id) => space.has(id));
  const listed = listedWords("word", space);
  /** @param {number} first @param {number} second @param {string} name The setting for the second. */
  const pairing = (first, second, name) =>
    addressWith({ q: typedForm(first), with: null, nearest: null, word: null, [name]: typedForm(second) });
  const isChosen = settings().has("with") || !settings().has("nearest");
  const boxes = [
    wordBox("first-word", "First word", space, ([id]) => pairing(id, b, isChosen ? "with" : "nearest")),
    wordBox("second-word", "Second word", space, ([id]) => pairing(a, id, "with")),
  ];
  const title = h("h1", {}, wordLink(a), h("span", { class: "operator" }, " and "), wordLink(b));
  const summary = note(`Their cosine is ${decimal(cosine)}. Words come close when the same words surround them.`);
  const quotes = [a, b].map((id, k) => passageCard(`passages-${k}`, id, space));
  return [
    h(
      "div",
      { class: "top" },
      h("div", { class: "heading" }, title, summary, readingNote(question, space), originNote(space)),
      h("div", { class: "chips" }, note("Change"), ...boxes),
    ),
    h(
      "div",
      { class: "columns" },
      sharedCard(contexts, [a, b], shared, space),
      heatCard(contexts, listed.length ? listed : usual, space, evidence.shift),
    ),
    h("div", { class: "columns" }, quotes),
  ];
}
