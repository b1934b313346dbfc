// Arithmetic on one set of vectors, with the definitions of `most_similar` and `rank_along`.

import { page } from "./data.js";

/**
 * @typedef {{id: number, sign: number}} Term
 * @typedef {{id: number, cosine: number, distance: number}} Hit
 * @typedef {"cosine" | "distance"} Metric
 */

/**
 * The places of the `count` highest scores, highest first. Ties go to the earlier place.
 * @param {ArrayLike<number>} scores
 * @param {number} count
 */
export function highest(scores, count) {
  /** @type {number[]} */
  const best = [];
  for (let place = 0; place < scores.length; place++) {
    if (scores[place] > (best.length < count ? -Infinity : scores[best[count - 1]])) {
      const beaten = best.findIndex((other) => scores[place] > scores[other]);
      best.splice(beaten < 0 ? best.length : beaten, 0, place);
      if (best.length > count) best.pop();
    }
  }
  return best;
}

export class Space {
  /** @param {import("./data.js").VectorSet} set */
  constructor(set) {
    const { dim, centre, scales, codes, norms, ids } = set;
    const units = new Float32Array(codes.length);
    this.set = set;
    this.corpus = set.evidence && page.corpora[set.evidence.corpus];
    this.units = units;
    this.rows = new Int32Array(page.words.length).fill(-1);
    for (let row = 0, at = 0; row < ids.length; row++, at += dim) {
      this.rows[ids[row]] = row;
      let squares = 0;
      for (let k = 0; k < dim; k++) {
        units[at + k] = centre[k] + scales[row] * codes[at + k];
        squares += units[at + k] * units[at + k];
      }
      const shrink = norms[row] && squares ? 1 / Math.sqrt(squares) : 0;
      for (let k = 0; k < dim; k++) units[at + k] *= shrink;
    }
  }

  /** @param {number} id */
  has(id) {
    return this.rows[id] >= 0;
  }

  /** @param {number} id */
  count(id) {
    return this.set.counts?.[this.rows[id]];
  }

  /** @param {number} id */
  isCutOtherwise(id) {
    return this.set.evidence?.cutOtherwise.includes(id) ?? false;
  }

  /**
   * A place in `set.labels.names`, or -1.
   * @param {number} id
   */
  label(id) {
    return this.set.labels?.ofRow[this.rows[id]] ?? -1;
  }

  /**
   * By cosine, words count as unit vectors. By distance, several words stand for their mean.
   * @param {Term[]} terms
   * @param {Metric} metric
   */
  point(terms, metric = "cosine") {
    const { dim, norms } = this.set;
    const point = new Float64Array(dim);
    const weight = terms.reduce((sum, term) => sum + term.sign, 0);
    for (const { id, sign } of terms) {
      const row = this.rows[id];
      const scale = (sign * (metric === "cosine" ? 1 : norms[row])) / Math.max(weight, 1);
      for (let k = 0; k < dim; k++) point[k] += scale * this.units[row * dim + k];
    }
    return point;
  }

  /**
   * The dot product of a point and a row's unit vector.
   * @param {Float64Array} point
   * @param {number} row
   */
  along(point, row) {
    const { units } = this;
    let sum = 0;
    for (let k = 0, at = row * point.length; k < point.length; k++) sum += point[k] * units[at + k];
    return sum;
  }

  /**
   * How each of these words stands to the terms.
   * @param {Term[]} terms
   * @param {number[]} ids
   * @returns {Hit[]}
   */
  measure(terms, ids) {
    const [direction, point] = [this.point(terms), this.point(terms, "distance")];
    const [length, reach] = [Math.hypot(...direction) || 1, Math.hypot(...point)];
    return ids.map((id) => {
      const row = this.rows[id];
      const norm = this.set.norms[row];
      const squared = reach ** 2 + norm ** 2 - 2 * norm * this.along(point, row);
      return { id, cosine: this.along(direction, row) / length, distance: Math.sqrt(Math.max(squared, 0)) };
    });
  }

  /**
   * The nearest words, leaving out the terms' own.
   * @param {Term[]} terms
   * @param {number} count
   * @param {Metric} metric
   */
  nearest(terms, count, metric = "cosine") {
    const { ids, norms } = this.set;
    const point = this.point(terms, metric);
    const closeness = new Float64Array(ids.length);
    for (let row = 0; row < ids.length; row++) {
      const along = this.along(point, row);
      // The second is -|point - vector|² / 2, less a constant.
      closeness[row] = metric === "cosine" ? along : norms[row] * (along - norms[row] / 2);
    }
    for (const { id } of terms) closeness[this.rows[id]] = -Infinity;
    const found = highest(closeness, count).map((row) => ids[row]);
    return this.measure(terms, found);
  }
}

export const spaces = page.sets.map((set) => new Space(set));
