// Map: all the words, or one neighbourhood, to pan and zoom.

import { choice } from "./address.js";
import { canAnswer, closenessColumn, hitsFor, questionHeading } from "./answer.js";
import { card, counted, h, note, switcher, table, wordLink } from "./elements.js";
import { chosenLabel, chosenLabelNote, labelCard, labelTag } from "./labels.js";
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
    chosenLabelNote(space),
    plane(scene, { chosen, near, labelOf: space.set.labels && labelOf }, true),
    note(
      `${counted(scene.ids.length, "word")}. ${LAYOUT_NOTES[layout]} Drag to pan, and scroll, pinch or double-click to zoom.`,
      !space.set.isAligned && " This set shares too few words with the first to be aligned with it.",
    ),
  );
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function mapView(question, space) {
  const hits = hitsFor(question, space, 10);
  const closeness = closenessColumn(question, hits);
  const rows = hits.map((hit) => [[wordLink(hit.id), labelTag(hit.id, space)], closeness.cell(hit)]);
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
