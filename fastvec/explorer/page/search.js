// Boxes that complete words.

import { chosenSpace, go, settings } from "./address.js";
import { readingSentences } from "./answer.js";
import { absenceTag, h, note, whole } from "./elements.js";
import { firstUnknown, readQuestion } from "./question.js";
import { completions, suggestions, typedForm } from "./spelling.js";

/** @typedef {import("./space.js").Space} Space */

// What may be left as it stands: nothing, or all before the last term, or all before the last word.
const BEFORE_LAST = [/^/, /^.*\s(?:[-−–+]|vs\.?|versus|and)\s+/i, /^.*(?:[−+,\s]|(?<!\S)[-–])/];

/**
 * What the text could become: its longest ending completed or, failing that, corrected.
 * @param {string} text
 */
function offersFor(text) {
  const starts = BEFORE_LAST.flatMap((pattern) => text.match(pattern) ?? []);
  for (const find of [completions, suggestions]) {
    for (const before of starts.filter((start) => text.slice(start.length).trim())) {
      const ids = find(text.slice(before.length), chosenSpace());
      if (ids.length) return ids.map((id) => ({ id, text: before + typedForm(id, before !== "") }));
    }
  }
  return [];
}

/**
 * @param {string} id
 * @param {string} purpose
 * @param {(text: string) => string | void} submit It may return a complaint.
 */
export function searchBox(id, purpose, submit) {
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
      const count = chosenSpace().count(item.id);
      const aside = count ? h("small", {}, whole(count)) : absenceTag(item.id, [chosenSpace()]);
      const attributes = { id: `${id}-offer-${k}`, role: "option", "aria-selected": String(k === active) };
      const option = h("li", attributes, h("bdi", {}, item.text), aside);
      option.onclick = () => accept(item.text);
      return option;
    });
    list.replaceChildren(...items);
    list.hidden = !items.length;
    // A list that is wider than its box must not leave the screen.
    list.style.left = "0";
    list.style.left = `${Math.min(document.documentElement.clientWidth - 8 - list.getBoundingClientRect().right, 0)}px`;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", items[active]?.id ?? "");
  }

  /** @param {string} text */
  function accept(text) {
    input.value = text;
    complaint.textContent = submit(text) ?? "";
    offer(complaint.textContent ? offersFor(text) : []);
  }

  list.onmousedown = (event) => event.preventDefault(); // The box keeps the focus, and the list stays for the click.
  input.onblur = () => offer([]);
  input.oninput = () => {
    complaint.textContent = "";
    offer(offersFor(input.value));
  };
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    // Place -1 is the typed text, which lies between the last offer and the first.
    if (step && offers.length) offer(offers, ((active + step + offers.length + 2) % (offers.length + 1)) - 1);
    else if (step) offer(offersFor(input.value));
    else if (event.key === "Enter" && input.value.trim()) accept(offers[active]?.text ?? input.value);
    else if (event.key === "Escape") offer([]);
    else return;
    event.preventDefault();
  };
  return { input, element: h("div", { class: "search" }, input, complaint, list) };
}

/**
 * A box for one word of a set, or for several, and a note of how it read what was last typed in it.
 * @param {string} id
 * @param {string} purpose
 * @param {Space} space
 * @param {(words: number[]) => string} addressFor
 */
export function wordBox(id, purpose, space, addressFor, takesSeveral = false) {
  const { element } = searchBox(id, purpose, (text) => {
    const question = readQuestion([text], space);
    const words = question.terms.map((term) => term.id);
    const missing = words.find((word) => !space.has(word));
    const lacking = missing === undefined ? firstUnknown(question)?.token.text : typedForm(missing);
    if (question.flaw || question.terms.some(({ sign }) => sign < 0)) return "Type words here, and no sum or axis.";
    if (lacking !== undefined) return `These vectors do not have “${lacking}”.`;
    if (words.length > 1 && !takesSeveral) return `That is read as ${words.length} words. Type one.`;
    return go(`${addressFor(words)}&typed=${id}&${new URLSearchParams({ typed: text })}`);
  });
  const [box, typed = ""] = settings().getAll("typed");
  const question = readQuestion(box === id ? [typed] : [], space);
  const reading = firstUnknown(question) ? [] : readingSentences(question);
  return [element, reading.length > 0 && note(reading)];
}
