// How it learns: one step of skip-gram on a real document, and the loss over the whole run.

import { addressWith, placeSetting } from "./address.js";
import {
  card,
  counted,
  decimal,
  directedRuns,
  directionOf,
  h,
  meter,
  note,
  percent,
  svg,
  switcher,
  table,
  wordLink,
} from "./elements.js";
import { originNote } from "./passages.js";
import { typedForm } from "./spelling.js";

/**
 * @typedef {import("./data.js").Training} Training
 * @typedef {import("./data.js").Example} Example
 */

const DRAWN = 5;

/**
 * The places of a centre's contexts. Words that the model lacks are dropped before the window is formed.
 * @param {Training} training
 * @param {number[]} known
 * @param {number} centre
 */
function windowOf({ window, side }, known, centre) {
  const left = side === "right" ? [] : known.filter((place) => place < centre).slice(-window);
  const right = side === "left" ? [] : known.filter((place) => place > centre).slice(0, window);
  return [...left, ...right];
}

/**
 * @param {Example} example
 * @param {number} centre
 * @param {number[]} contexts
 * @param {number[]} loaded The places whose words have vectors, and so can be the centre.
 * @param {boolean} hasChances
 */
function tokenStrip({ tokens, survival, isCut }, centre, contexts, loaded, hasChances) {
  const links = [...tokens].map((id, place) => {
    const text = h("span", { class: "word", dir: "auto" }, typedForm(id));
    if (survival[place] < 0) return h("span", { class: "token dropped" }, wordLink(id), h("small", {}, "no vector"));
    const attributes = {
      class: contexts.includes(place) ? "token context" : "token",
      href: loaded.includes(place) && addressWith({ centre: place }),
      "aria-current": place === centre,
      "data-key": `token ${place}`,
    };
    const chance = Number.isNaN(survival[place]) ? "–" : percent(survival[place]);
    return h("a", attributes, text, hasChances && h("small", { dir: "ltr" }, chance));
  });
  return h(
    "div",
    { class: "tokens", dir: directionOf(tokens) },
    directedRuns([...tokens], links),
    isCut && h("span", { class: "token dropped" }, "…"),
  );
}

/**
 * Places are percentages, so that the chart stretches and its text does not.
 * @param {number[]} losses
 */
function lossChart(losses) {
  const [low, high] = [Math.min(...losses), Math.max(...losses)];
  /** @param {number} k */
  const x = (k) => `${losses.length > 1 ? (100 * k) / (losses.length - 1) : 50}%`;
  /** @param {number} loss */
  const y = (loss) => `${high > low ? (100 * (high - loss)) / (high - low) : 50}%`;
  const levels = [...new Set([low, (low + high) / 2, high])].flatMap((loss) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(loss), y2: y(loss) }),
    svg("text", { x: -10, y: y(loss), dy: 4, "text-anchor": "end" }, decimal(loss)),
  ]);
  const epochs = [...new Set([0, (losses.length - 1) >> 1, losses.length - 1])].map((k) =>
    svg("text", { x: x(k), y: "100%", dy: 22, "text-anchor": "middle" }, k ? String(k + 1) : "Epoch 1"),
  );
  const curve = losses.flatMap((loss, k) => [
    ...(k ? [svg("line", { x1: x(k - 1), y1: y(losses[k - 1]), x2: x(k), y2: y(loss) })] : []),
    svg("circle", { cx: x(k), cy: y(loss), r: 3 }, svg("title", {}, `Epoch ${k + 1}: ${loss.toFixed(3)}`)),
  ]);
  const summary = `The loss went from ${decimal(losses[0])} to ${decimal(losses[losses.length - 1])}`;
  return h(
    "div",
    { class: "chart" },
    svg("svg", { role: "img", "aria-label": summary }, ...levels, ...epochs, ...curve),
  );
}

/**
 * @param {{id: number, belief: number}[]} pairs
 * @param {string} kind
 */
function beliefTable(pairs, kind) {
  const rows = pairs.map(({ id, belief }) => [
    wordLink(id),
    Number.isNaN(belief) ? h("small", {}, "Its vector was not loaded") : meter(belief, percent(belief), kind),
  ]);
  return table([{ title: "Word" }, { title: "Predicted to be a context", kind: "bar wide" }], rows);
}

/**
 * @param {Training} training
 * @param {import("./space.js").Space} space
 */
export function learnView(training, space) {
  const { documents, noise, window, side, negatives, losses } = training;
  const shown = placeSetting("document", documents.length);
  const example = documents[shown];
  const { tokens, survival, contextBeliefs, noiseBeliefs } = example;
  const known = [...tokens.keys()].filter((place) => survival[place] !== -1);
  const loaded = known.filter((place) => !Number.isNaN(noiseBeliefs[place * noise.length]));
  const rare = loaded.slice(loaded.length >> 2).filter((place) => survival[place] === 1);
  const usual = rare.find((place) => /\p{L}{2}/u.test(typedForm(tokens[place]))) ?? loaded[loaded.length >> 1];
  const asked = placeSetting("centre", tokens.length, usual);
  const centre = loaded.includes(asked) ? asked : usual;
  const contexts = windowOf(training, known, centre);
  const real = contexts.map((place) => ({ id: tokens[place], belief: contextBeliefs[centre * tokens.length + place] }));
  const draw = placeSetting("draw", Infinity);
  const drawn = Array.from({ length: DRAWN }, (_, k) => {
    const place = ((centre + draw) * DRAWN + k) % noise.length;
    return { id: noise[place], belief: noiseBeliefs[centre * noise.length + place] };
  });

  const numbers = documents.map((_, k) => [String(k), k ? String(k + 1) : "Document 1"]);
  const where = { both: "on each side", left: "before it", right: "after it" }[side];
  const text = card(
    "document",
    "Pick a centre word",
    documents.length > 1 && switcher("Document", "document", numbers, String(shown), { centre: null }),
    tokenStrip(example, centre, contexts, loaded, training.hasChances),
    note(
      `Its window reaches ${counted(window, "word")} ${where}`,
      training.shrinks ? ", and the nearer ones count for more. " : ". ",
      training.hasChances
        ? "Under each token is its chance of surviving subsampling, which skips frequent words and so lets windows " +
            "reach further. Words too rare for the model are always skipped."
        : "The chances of surviving subsampling are left out: the model may have been continued, or loaded without " +
            "its rarer words, and its latest run's counts are not known. Training may have used words skipped here.",
      survival.some(Number.isNaN) && " A dash is for a word that the model's latest run did not train on.",
    ),
  );
  const pulled = card(
    "contexts",
    ["Pulled towards ", wordLink(tokens[centre])],
    null,
    real.length ? beliefTable(real, "") : note("This centre has no word in its window."),
    note(`Training raises these. Most stay far below 100%, since each comes with ${counted(negatives, "noise word")}.`),
  );
  const pushed = card(
    "noise",
    ["Pushed away from ", wordLink(tokens[centre])],
    h("a", { class: "chip", href: addressWith({ draw: draw + 1 }), "data-key": "draw" }, "Draw again"),
    beliefTable(drawn, "against"),
    note(`Training lowers these noise words, drawn in proportion to count to the power ${training.noiseExponent}.`),
  );
  const loss =
    losses.length > 0 &&
    card(
      "loss",
      "Loss",
      null,
      lossChart(losses),
      note("How wrong the predictions were, on average, in each pass over the text."),
    );
  const summary = note(
    "Skip-gram learns to tell a word's real contexts from words drawn at random. These are its final predictions.",
  );
  return [
    h("div", { class: "heading" }, h("h1", {}, "How it learns"), summary, originNote(space)),
    text,
    h("div", { class: "columns" }, pulled, h("div", { class: "stack" }, pushed, loss)),
  ];
}
