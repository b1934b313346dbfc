// What Python put in the page. A word's "id" is its place in `page.words`; its "row" is its place in one set.

/**
 * @typedef {object} PageData
 * @property {string[]} words The first `size` have vectors. The rest only stand in passages.
 * @property {number} size
 * @property {number} leftOut Words with vectors for which the page had no room.
 * @property {VectorSet[]} sets
 * @property {{tokens: number, documents: number, passages: Passages}[]} corpora
 * @property {Contexts[]} contexts
 * @property {Characters} characters
 * @property {Examples} examples
 * @property {string | null} title
 * @property {number | null} opening The word to open on, if one was asked for.
 *
 * @typedef {{words: number[], analogy: number[], axis: number[]}} Examples
 *
 * @typedef {object} VectorSet A row is norm * unit(centre + scale * codes).
 * @property {string} name
 * @property {string | null} method
 * @property {Tokenizer} tokenizer
 * @property {boolean} hasOwnTokenizer Otherwise it is the corpus's, or cuts at spaces.
 * @property {Record<string, number>[]} phrases For each pass, the strength of each pair that it joins, by "a b".
 * @property {number} dim
 * @property {Int32Array} ids
 * @property {Float64Array | null} counts NaN for a word that the corpus cannot count.
 * @property {Float64Array} norms
 * @property {Float32Array} centre
 * @property {Float32Array} scales
 * @property {Int8Array} codes
 * @property {Int16Array} pca Each row's x and y.
 * @property {Int16Array} clusters Likewise.
 * @property {boolean} isAligned Whether it could be rotated onto the first set.
 * @property {Labels | null} labels
 * @property {Evidence | null} evidence
 * @property {Training | null} training
 *
 * @typedef {object} Tokenizer The options of `fastvec.Tokenizer`.
 * @property {boolean} cutsAtSpaces In place of the word rule.
 * @property {boolean} lowercase
 * @property {boolean} numbers
 * @property {boolean | string} punctuation
 * @property {string[]} stopWords
 * @property {boolean} normalize
 * @property {boolean} hyphens
 * @property {boolean} stripMarks
 * @property {boolean} characters
 * @property {number} revision
 *
 * @typedef {object} Characters The tokeniser's tables: three patterns, a list, and two sets of ranges.
 * @property {string} invisible
 * @property {string} otherShapes
 * @property {string} optionalMarks
 * @property {string} betweenLetters
 * @property {string} unspaced
 * @property {string} hangul
 *
 * @typedef {object} Evidence
 * @property {number} corpus A place in `page.corpora`.
 * @property {number} contexts A place in `page.contexts`.
 * @property {number} shift The usual k of shifted PPMI.
 * @property {"own" | "pooled" | "other" | "unknown"} origin Whether the corpus is the set's own text. If that is not
 *   shown, it serves several sets, or its counts differ from the set's, or the set has no counts to tell by.
 * @property {Int32Array} cutOtherwise The words that are no token of the corpus, although its text may use them.
 * @property {boolean} givesCounts Whether the set's counts are the corpus's, for want of its own.
 *
 * @typedef {object} Labels
 * @property {string[]} names
 * @property {Int32Array} ofRow A place in `names`, or -1.
 * @property {number} purity
 * @property {number} chance
 * @property {number} minCount
 * @property {number} topn
 *
 * @typedef {object} Passages They lie in excerpts of the corpus, which they share where they overlap.
 * @property {Int32Array} text Ids, with -1 after each excerpt.
 * @property {Int32Array} centres For each word, `each` places in `text`, or -1.
 * @property {string[]} strings
 * @property {Int32Array} before For each token, the place in `strings` of what was written before it, or -1 if the text
 *   as written could not be read.
 * @property {Int32Array} spellings Likewise of the token as written, or -1 if that is its word.
 * @property {Int32Array} after Likewise of the marks that follow it.
 * @property {Int32Array} lines Each token's line, or 0. Without the text as written, it is its document's first.
 * @property {{name: string | null, hasRows: boolean}[]} files
 * @property {Int32Array} starts For each excerpt, its place in `text`.
 * @property {Int32Array} fileOf Its place in `files`.
 * @property {Float64Array} numberOf Its document's number in that file, from 0, with empty ones counted.
 * @property {number} each
 * @property {number} reach How many tokens on each side of a centre belong to its passage.
 *
 * @typedef {object} Contexts The lower half of a sparse matrix. Word i has the cells starts[i] up to starts[i + 1].
 * @property {Int32Array} starts
 * @property {Int32Array} columns
 * @property {Uint32Array} counts
 * @property {Int16Array} hundredths PPMI times 100.
 * @property {number} least Pairs that met fewer times have no cell.
 * @property {Int8Array} isCounted For each word; 0 if it is too rare in the corpus to have any cell.
 * @property {number} window
 *
 * @typedef {object} Training
 * @property {Example[]} documents
 * @property {Int32Array} noise Words drawn from the noise distribution.
 * @property {number} noiseExponent
 * @property {number} negatives
 * @property {number} window
 * @property {"both" | "left" | "right"} side
 * @property {boolean} shrinks
 * @property {boolean} hasChances Whether all of training's counts are known, without which `survival` is wrong.
 * @property {number[]} losses
 *
 * @typedef {object} Example
 * @property {Int32Array} tokens
 * @property {boolean} isCut
 * @property {Float64Array} survival For each token; -1 if training left the word out, and NaN if only a run before
 *   the latest had it.
 * @property {Float32Array} contextBeliefs A row for each token as the centre, and a column for each token. It
 *   is NaN for a word whose vector was not loaded.
 * @property {Float32Array} noiseBeliefs Likewise, with a column for each noise word.
 */

const ARRAY_TYPES = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/**
 * Undoes `packed` of document.py.
 * @param {{packed: keyof typeof ARRAY_TYPES, differences: boolean, bytes: string}} source
 */
async function unpack({ packed, differences, bytes }) {
  const text = atob(bytes);
  const compressed = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) compressed[k] = text.charCodeAt(k);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  writer.write(compressed);
  writer.close();
  const planes = new Uint8Array(await new Response(inflater.readable).arrayBuffer());

  const width = ARRAY_TYPES[packed].BYTES_PER_ELEMENT;
  const values = new ARRAY_TYPES[packed](planes.length / width);
  const target = new Uint8Array(values.buffer);
  for (let byte = 0, from = 0; byte < width; byte++) {
    for (let to = byte; to < target.length; to += width) target[to] = planes[from++];
  }
  if (differences) for (let k = 1; k < values.length; k++) values[k] += values[k - 1];
  return values;
}

/**
 * Replaces each packed array within a parsed value by a typed array.
 * @param {any} value
 * @returns {Promise<any>}
 */
async function unpackAll(value) {
  if (value.packed) return unpack(value);
  for (const key of Object.keys(value)) {
    if (value[key] && typeof value[key] === "object") value[key] = await unpackAll(value[key]);
  }
  return value;
}

/** @type {PageData} */
export const page = await unpackAll(JSON.parse(document.getElementById("data")?.textContent ?? ""));
