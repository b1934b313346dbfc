// Where a map's words lie: all of them as Python placed them, or one neighbourhood laid out here.

/**
 * @typedef {import("./space.js").Space} Space
 *
 * @typedef {object} Scene
 * @property {string} key Words glide between two scenes that have the same key.
 * @property {ArrayLike<number>} ids
 * @property {ArrayLike<number>} points Each word's x and y.
 * @property {number[]} bounds Left, top, right and bottom.
 * @property {boolean} isLocal
 */

const POWER_ROUNDS = 30;
const STRESS_ROUNDS = 50;

/** @param {ArrayLike<number>[]} lists Of x and y in turn. */
function boundsOf(lists) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const points of lists) {
    for (let k = 0; k < points.length; k++) {
      bounds[k % 2] = Math.min(bounds[k % 2], points[k]);
      bounds[2 + (k % 2)] = Math.max(bounds[2 + (k % 2)], points[k]);
    }
  }
  return bounds;
}

/**
 * @param {"clusters" | "pca"} layout
 * @param {Space} space
 * @param {Space[]} among The sets that share its frame.
 * @returns {Scene}
 */
export function wholeScene(layout, space, among) {
  const bounds = boundsOf(among.map(({ set }) => set[layout]));
  return { key: "whole", ids: space.set.ids, points: space.set[layout], bounds, isLocal: false };
}

/** @param {number[]} a @param {number[]} b */
function dot(a, b) {
  let sum = 0;
  for (let k = 0; k < a.length; k++) sum += a[k] * b[k];
  return sum;
}

/**
 * The cosine of every pair of words, or 0 where the set lacks one.
 * @param {number[]} ids
 * @param {Space} space
 */
function cosineTable(ids, space) {
  return ids.map((id) => {
    const point = space.has(id) && space.point([{ id, sign: 1 }]);
    return ids.map((other) => (point && space.has(other) ? space.along(point, space.rows[other]) : 0));
  });
}

/**
 * PCA from cosines alone: the two leading eigenvectors of their centred table, by repeated multiplication.
 * @param {number[][]} cosines
 */
function principalAxes(cosines) {
  /** @type {number[][]} */
  const found = [cosines.map(() => cosines.length ** -0.5)]; // Staying at right angles to a constant centres them.
  for (const turn of [1, 2]) {
    let axis = cosines.map((_, k) => Math.sin(turn * (k + 1)));
    for (let round = 0; round < POWER_ROUNDS; round++) {
      axis = cosines.map((row) => dot(row, axis));
      for (const earlier of found) {
        const overlap = dot(axis, earlier);
        axis = axis.map((value, k) => value - overlap * earlier[k]);
      }
      const length = Math.hypot(...axis) || 1;
      axis = axis.map((value) => value / length);
    }
    found.push(axis);
  }
  return found.slice(1);
}

/**
 * Moves point i to the weighted mean of where each other point would have it.
 * @param {number} i
 * @param {number[]} others
 * @param {number[]} cosines Its own with each.
 * @param {number[]} x
 * @param {number[]} y
 */
function settle(i, others, cosines, x, y) {
  let [sumX, sumY, total] = [0, 0, 0];
  for (let k = 0; k < others.length; k++) {
    const j = others[k];
    if (i === j) continue;
    const gap = 1.1 - cosines[j]; // The extra tenth keeps twins apart.
    const dx = x[i] - x[j] || (i - j) * 1e-6;
    const dy = y[i] - y[j];
    const stretch = gap / Math.sqrt(dx * dx + dy * dy);
    const weight = 1 / (gap * gap); // Near pairs matter most.
    sumX += weight * (x[j] + stretch * dx);
    sumY += weight * (y[j] + stretch * dy);
    total += weight;
  }
  [x[i], y[i]] = [sumX / total, sumY / total];
}

/**
 * Starts from the words' own PCA, then moves each until its distances on the page are as near as can be to
 * 1 - cosine (stress majorisation). PCA alone piles words up, where no label fits.
 * @param {number[]} wanted
 * @param {Space} space
 * @param {Space[]} among The sets that share the start, which keeps their layouts aligned.
 * @returns {Scene}
 */
export function localScene(wanted, space, among) {
  const tables = among.map((other) => cosineTable(wanted, other));
  const pooled = wanted.map((_, i) => wanted.map((_, j) => tables.reduce((sum, table) => sum + table[i][j], 0)));
  const [x, y] = principalAxes(pooled);
  const cosines = tables[among.indexOf(space)];
  const held = [...wanted.keys()].filter((k) => space.has(wanted[k]));
  for (let round = 0; round < STRESS_ROUNDS && held.length > 1; round++) {
    for (const i of held) settle(i, held, cosines[i], x, y);
  }
  const points = held.flatMap((k) => [x[k], y[k]]);
  return { key: `near ${wanted}`, ids: held.map((k) => wanted[k]), points, bounds: boundsOf([points]), isLocal: true };
}
