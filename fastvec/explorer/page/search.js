// Boxes that complete words.

import { addressWith, go, settings } from "./address.js";
import { h, whole, wordLink } from "./elements.js";
import { completions, findWord, suggestions, typedForm } from "./question.js";
import { spaces } from "./space.js";

const BEFORE_LAST_TERM = /^.*(?:\s(?:[-−–+]|vs\.?)\s+|[-−–+]\s*)/;

/**
 * What the text could become: a whole word, or else a sum with its last word completed.
 * @param {string} text
 * @param {boolean} takesSums
 */
function offersFor(text, takesSums) {
  const words = completions(text);
  const before = (takesSums && !words.length && BEFORE_LAST_TERM.exec(text)?.[0]) || "";
  const last = text.slice(before.length);
  const ids = before ? completions(last) : words;
  return (ids.length || !last.trim() ? ids : suggestions(last)).map((id) => {
    return { id, text: before + typedForm(id, before !== "") };
  });
}

/**
 * @param {string} id
 * @param {string} purpose
 * @param {(text: string) => string | void} submit It may return a complaint.
 */
export function searchBox(id, purpose, submit, takesSums = false) {
  const list = h("ul", { id: `${id}-offers`, role: "listbox", "aria-label": "Completions", hidden: true });
  const complaint = h("p", { class: "complaint", role: "alert" });
  const input = h("input", {
    id,
    "data-key": id,
    role: "combobox",
    placeholder: purpose,
    "aria-label": purpose,
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": "false",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "search",
    dir: "auto",
  });
  /** @type {{id: number, text: string}[]} */
  let offers = [];
  let active = -1;

  /** @param {typeof offers} shown */
  function offer(shown, place = -1) {
    [offers, active] = [shown, place];
    const items = offers.map((item, k) => {
      const count = spaces.find((space) => space.has(item.id))?.count(item.id);
      const attributes = { id: `${id}-offer-${k}`, role: "option", "aria-selected": String(k === active) };
      const option = h("li", attributes, h("bdi", {}, item.text), count ? h("small", {}, whole(count)) : null);
      option.onclick = () => accept(item.text);
      return option;
    });
    list.replaceChildren(...items);
    list.hidden = !items.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", items[active]?.id ?? "");
  }

  /** @param {string} text */
  function accept(text) {
    input.value = text;
    complaint.textContent = submit(text) ?? "";
    offer(complaint.textContent ? offersFor(text, takesSums) : []);
  }

  list.onmousedown = (event) => event.preventDefault(); // The box keeps the focus, and the list stays for the click.
  input.onblur = () => offer([]);
  input.oninput = () => {
    complaint.textContent = "";
    offer(offersFor(input.value, takesSums));
  };
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    // Place -1 is the typed text, which lies between the last offer and the first.
    if (step && offers.length) offer(offers, ((active + step + offers.length + 2) % (offers.length + 1)) - 1);
    else if (step) offer(offersFor(input.value, takesSums));
    else if (event.key === "Enter" && input.value.trim()) accept(offers[active]?.text ?? input.value);
    else if (event.key === "Escape") offer([]);
    else return;
    event.preventDefault();
  };
  return { input, element: h("div", { class: "search" }, input, complaint, list) };
}

/**
 * A box for one word of a set.
 * @param {string} id
 * @param {string} purpose
 * @param {import("./space.js").Space} space
 * @param {(word: number) => string} addressFor
 */
export function wordBox(id, purpose, space, addressFor) {
  return searchBox(id, purpose, (text) => {
    const word = findWord(text);
    return word !== undefined && space.has(word) ? go(addressFor(word)) : "These vectors do not have that word.";
  }).element;
}

/**
 * The words that the reader has listed in the address, or null if there is no list yet.
 * @param {import("./space.js").Space} space
 */
export function listedWords(space) {
  const texts = settings().getAll("word").filter(Boolean);
  const ids = [...new Set(texts.map((text) => findWord(text) ?? -1))].filter((id) => space.has(id));
  return ids.length ? ids : null;
}

/**
 * Those words, each with a link that removes it, and a box that adds one.
 * @param {number[]} ids
 * @param {import("./space.js").Space} space
 */
export function wordListEditor(ids, space) {
  /** @param {number[]} words */
  const listing = (words) => addressWith({ word: words.map((id) => typedForm(id)) });
  const chips = ids.map((id) => {
    const href = listing(ids.filter((other) => other !== id));
    const remove = h("a", { href, class: "remove", "aria-label": `Remove ${typedForm(id)}` }, "×");
    return h("span", { class: "chip" }, wordLink(id), remove);
  });
  const box = wordBox("add-word", "Add a word", space, (id) => listing([...ids, id]));
  return h("div", { class: "chips" }, chips, box);
}
