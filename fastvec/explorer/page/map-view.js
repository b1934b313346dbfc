// Map: all the words, or one neighbourhood, to pan and zoom.

import { addressWith, choice, placeSetting } from "./address.js";
import { canAnswer, closenessColumn, hitsFor, questionHeading } from "./answer.js";
import { card, counted, h, labelTag, meter, note, percent, switcher, table, wordLink } from "./elements.js";
import { plane } from "./plane.js";
import { localScene, wholeScene } from "./scenes.js";
import { spaces } from "./space.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 */

const NEIGHBOURHOOD = 80;
const LAYOUT_NOTES = {
  clusters: "Words used alike lie together. Long distances mean little.",
  pca: "The two directions in which the words differ most. Words that lie together may differ in all the others.",
  near: "Only the nearest words, laid out on their own.",
};

/**
 * The label that the reader has singled out, or -1.
 * @param {Space} space
 */
function chosenLabel(space) {
  return placeSetting("label", space.set.labels?.names.length ?? 0, -1);
}

/**
 * @param {Question} question
 * @param {Space} space
 * @param {number[]} near The words to mark.
 * @param {Node | string} title
 */
export function mapCard(question, space, near, title) {
  const layout = choice("layout", ["clusters", "pca", "near"]);
  const chosen = [...new Set(question.terms.map(({ id }) => id))];
  const local = () => {
    const among = spaces.filter((other) => canAnswer(question, other));
    const hits = among.flatMap((other) =>
      hitsFor(question, other, 2 * Math.max(6, Math.floor(NEIGHBOURHOOD / 2 / among.length))),
    );
    return localScene([...new Set([...chosen, ...hits.map(({ id }) => id)])], space, among);
  };
  const scene = layout === "near" ? local() : wholeScene(layout, space, spaces);
  const only = chosenLabel(space);
  /** @param {number} id */
  const labelOf = (id) => (only < 0 || space.label(id) === only ? space.label(id) : -1);
  const options = [
    ["clusters", "Clusters"],
    ["pca", "PCA"],
    ["near", "Neighbourhood"],
  ];
  return card(
    "map",
    title,
    switcher("Layout", "layout", options, layout),
    plane(scene, { chosen, near, labelOf: space.set.labels && labelOf }, true),
    note(
      `${counted(scene.ids.length, "word")}. ${LAYOUT_NOTES[layout]} Drag to pan, and scroll or pinch to zoom.`,
      !space.set.isAligned && " This set shares too few words with the first to be aligned with it.",
    ),
  );
}

/** @param {Space} space */
function labelCard(space) {
  if (!space.set.labels) return null;
  const { names, ofRow, purity, chance, minCount, topn } = space.set.labels;
  const sizes = names.map(() => 0);
  for (const label of ofRow) if (label >= 0) sizes[label]++;
  const used = [...names.keys()].filter((label) => sizes[label]).sort((a, b) => sizes[b] - sizes[a]);
  const legend = used.map((label) => {
    const isChosen = label === chosenLabel(space);
    const href = addressWith({ label: isChosen ? null : label });
    const attributes = { href, "aria-current": isChosen, "data-key": `label ${label}` };
    return h("a", attributes, labelTag(label, names), h("small", {}, String(sizes[label])));
  });
  return card(
    "labels",
    "Labels",
    null,
    h(
      "div",
      { class: "scores" },
      ["Purity", meter(purity, percent(purity))],
      ["Chance", meter(chance, percent(chance), "plain")],
    ),
    note(
      `A word used at least ${counted(minCount, "time")} has the label that uses it most. `,
      `Purity is the share of its ${counted(topn, "nearest such word")} with the same label.`,
    ),
    h("div", { class: "legend", "data-scrolls": "legend" }, legend),
  );
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function mapView(question, space) {
  const hits = hitsFor(question, space, 10);
  const closeness = closenessColumn(question, hits);
  const rows = hits.map((hit) => [wordLink(hit.id), closeness.cell(hit)]);
  const list = card("neighbours", "Marked words", null, table([{ title: "Word" }, closeness], rows));
  const near = hits.map(({ id }) => id);
  return [
    questionHeading(question, space),
    h(
      "div",
      { class: "with-side" },
      mapCard(question, space, near, "Map"),
      h("div", { class: "stack" }, labelCard(space), list),
    ),
  ];
}
