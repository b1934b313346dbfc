// The labels that colour words: their colours, their names, and each one's words.

import { addressWith, MAP_VIEWS, placeSetting, settings } from "./address.js";
import { card, counted, h, meter, note, percent, wordLink } from "./elements.js";

/** @typedef {import("./space.js").Space} Space */

/**
 * Hues a golden angle apart, at three lightnesses that show on both light and dark.
 * @param {number} label
 */
export function labelColour(label) {
  return `oklch(${[0.62, 0.74, 0.54][label % 3]} 0.15 ${(250 + label * 137.5) % 360})`;
}

/**
 * The label that the reader has singled out, or -1.
 * @param {Space} space
 */
export function chosenLabel(space) {
  return placeSetting("label", space.set.labels?.names.length ?? 0, -1);
}

/**
 * @param {number} label
 * @param {string[]} names
 */
function dotAndName(label, names) {
  // Browsers break no line at an underscore, and would cut a long name anywhere.
  const name = names[label].split(/(?<=_)/).flatMap((piece, k) => [k > 0 && h("wbr"), piece]);
  return [h("i", { style: `background: ${labelColour(label)}` }), h("bdi", {}, name)];
}

/**
 * A word's label, if it has one, as a link to the map of that label's words.
 * @param {number} id
 * @param {Space} space
 */
export function labelTag(id, space) {
  const label = space.label(id);
  if (!space.set.labels || label < 0) return null;
  const view = MAP_VIEWS.find((name) => name === settings().get("view")) ?? "map";
  return h("a", { class: "tag", href: addressWith({ view, label }) }, dotAndName(label, space.set.labels.names));
}

/**
 * The labels of some words, each named once.
 * @param {number[]} ids
 * @param {Space} space
 */
export function labelKey(ids, space) {
  const tags = [...new Map(ids.map((id) => [space.label(id), id])).values()].map((id) => labelTag(id, space));
  return tags.some(Boolean) && h("div", { class: "key" }, tags);
}

/**
 * If one label is singled out, a note that says so, with the way back to all of them.
 * @param {Space} space
 */
export function chosenLabelNote(space) {
  const name = space.set.labels?.names[chosenLabel(space)];
  if (name === undefined) return null;
  const clear = h("a", { class: "chip", href: addressWith({ label: null }) }, "Show all");
  return note("Only the words of ", h("bdi", {}, name), " are coloured. ", clear);
}

/** @param {Space} space */
export function labelCard(space) {
  if (!space.set.labels) return null;
  const { names, purity, chance, minCount, topn } = space.set.labels;
  /** @type {number[][]} */
  const members = names.map(() => []);
  for (const id of space.set.ids) members[space.label(id)]?.push(id);
  const used = [...names.keys()].filter((k) => members[k].length).sort((a, b) => members[b].length - members[a].length);
  const chosen = chosenLabel(space);
  const legend = used.map((label) => {
    const href = addressWith({ label: label === chosen ? null : label });
    const attributes = { href, "aria-current": label === chosen, "data-key": `label ${label}` };
    const tag = h("span", { class: "tag" }, dotAndName(label, names));
    return h("a", attributes, tag, h("small", {}, String(members[label].length)));
  });
  const words = members[chosen]?.map((id) => wordLink(id, "chip"));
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
      used.length < names.length && ` That leaves ${counted(names.length - used.length, "label")} with no word here.`,
    ),
    h("div", { class: "legend", "data-scrolls": "legend" }, legend),
    words
      ? [
          h("h3", {}, `${counted(words.length, "word")} of `, h("bdi", {}, names[chosen])),
          h("div", { id: "label-words", class: "chips", "data-scrolls": `label ${chosen}` }, words),
        ]
      : note("Choose a label to list its words."),
  );
}
