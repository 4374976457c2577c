// The browser's copy of the decisions, which all pages and tabs of one graph share.
// Each decision is an item of its own, so that no tab writes over another's.
class DecisionStore {
  static PREFIX = "kgtoolkit-decision ";
  // By the pair's id: its `choice`, when that was made, whether it is saved, and the `bases` that it was used with.
  #records = new Map();

  // Pages with one of the `graphKeys` in common share decisions. `basis` stands for the page's earlier decisions.
  constructor({ graphKeys, basis }) {
    this.graphKeys = graphKeys;
    this.basis = basis;
  }

  // Once a choice is saved, a page that was made from another file follows that file, which may have been edited.
  // So it does for a pair that was only looked at, and never decided.
  #applying() {
    const applies = (record) => record.bases.includes(this.basis) || (record.wasDecided && !record.isSaved);
    return [...this.#records].filter(([, record]) => applies(record));
  }

  get choices() {
    return new Map(this.#applying().map(([id, record]) => [id, record.choice]));
  }

  get isSaved() {
    return this.#applying().every(([, record]) => record.isSaved);
  }

  // Takes in what other pages have stored, for the pairs whose id `isKnown`.
  load(isKnown) {
    for (const text of DecisionStore.#items()) {
      const { id, graphKeys, ...record } = JSON.parse(text);
      const isOurs = graphKeys.some((graphKey) => this.graphKeys.includes(graphKey)) && isKnown(id);
      if (isOurs && record.time > (this.#records.get(id)?.time ?? 0)) this.#records.set(id, record);
    }
  }

  set(id, choice, isSaved = false) {
    const before = this.#records.get(id) ?? { bases: [], wasDecided: false, time: 0 };
    const bases = [...new Set([...before.bases, this.basis])];
    const wasDecided = before.wasDecided || choice.accepted !== null;
    const record = { choice, isSaved, wasDecided, bases, time: Math.max(Date.now(), before.time + 1) };
    this.#records.set(id, record);
    try {
      const text = JSON.stringify({ id, graphKeys: this.graphKeys, ...record });
      localStorage.setItem(`${DecisionStore.PREFIX}${this.graphKeys[0]} ${id}`, text);
    } catch {
      // Without storage the decisions last until the page is closed, which asks first.
    }
  }

  markSaved() {
    for (const [id, record] of this.#applying()) if (!record.isSaved) this.set(id, record.choice, true);
  }

  static #items() {
    try {
      return Object.entries(localStorage).filter(([key]) => key.startsWith(DecisionStore.PREFIX)).map(([, text]) => text);
    } catch {
      return []; // As in `set`.
    }
  }
}
