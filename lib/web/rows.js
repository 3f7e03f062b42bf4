/* Which rows of a table or tree are shown, and in what order. */
import { isText, rowCount, treeShape } from "./table.js";

/** @typedef {import("./table.js").Column} Column */

/**
 * Blanks go last in either direction.
 * @param {Column} column
 * @param {number} direction
 * @returns {(a: number, b: number) => number}
 */
function compareBy({ cells }, direction) {
  return (a, b) => {
    if (cells[a] === null || cells[b] === null) return Number(cells[a] === null) - Number(cells[b] === null);
    return direction * (Number(cells[a] > cells[b]) - Number(cells[a] < cells[b]));
  };
}

export class Rows {
  /** @param {import("./table.js").Table} table */
  constructor(table) {
    const depths = table.columns.find((column) => column.type === "depth")?.cells;
    this.table = table;
    this.count = rowCount(table);
    this.isTree = Boolean(depths);
    this.depths = depths ?? new Array(this.count).fill(0);
    this.highlights = table.columns.find((column) => column.highlight)?.cells ?? [];
    const { parents, ends } = treeShape(this.depths);
    this.parents = parents;
    this.ends = ends;
    this.open = new Uint8Array(this.count);
    /** @type {Uint8Array | null} the rows that match the filter, and those that lead to them */
    this.kept = null;
    /** @type {((a: number, b: number) => number) | null} */
    this.compare = null;
  }

  /** @param {number} row */
  hasChildren(row) {
    return this.ends[row] > row + 1;
  }

  /** @param {number} row or -1 for the top */
  children(row) {
    const children = [];
    for (let child = row + 1; child < (row < 0 ? this.count : this.ends[row]); child = this.ends[child]) {
      if (!this.kept || this.kept[child]) children.push(child);
    }
    return this.compare ? children.sort(this.compare) : children;
  }

  /** The rows that are in sight, in order. */
  list() {
    const listed = [];
    for (const pending = this.children(-1).reverse(); pending.length; ) {
      const row = /** @type {number} */ (pending.pop());
      listed.push(row);
      if (this.open[row]) for (const child of this.children(row).reverse()) pending.push(child);
    }
    return listed;
  }

  /** @param {string} order "KEY:asc", "KEY:desc", or "" for the view's own */
  sort(order) {
    const [key, direction] = order.split(":");
    const column = this.table.columns.find((each) => each.key === key);
    this.compare = column ? compareBy(column, direction === "asc" ? 1 : -1) : null;
  }

  /** @param {string} text to find in any name or id */
  filter(text) {
    const wanted = text.trim().toLowerCase();
    const columns = this.table.columns.filter((column) => isText(column) || column.type === "id");
    const kept = (this.kept = wanted ? new Uint8Array(this.count) : null);
    for (let row = this.count - 1; kept && row >= 0; row--) {
      kept[row] |= Number(
        columns.some(({ cells }) =>
          String(cells[row] ?? "")
            .toLowerCase()
            .includes(wanted),
        ),
      );
      if (kept[row] && this.parents[row] >= 0) kept[this.parents[row]] = this.open[this.parents[row]] = 1;
    }
  }

  /**
   * Opens the hot path that the view marked, or from a row that is not on it, each heaviest child, which a view
   * lists first. Returns the row where it ends.
   * @param {number} from or -1 for the top
   */
  openHotPath(from) {
    const marked = from < 0 ? this.highlights.includes(1) : this.highlights[from];
    for (let row = from; ; ) {
      const children = this.children(row).sort((a, b) => a - b);
      const next = marked ? children.find((child) => this.highlights[child]) : children[0];
      if (row >= 0) this.open[row] = 1;
      if (next === undefined) return row;
      row = next;
    }
  }
}
