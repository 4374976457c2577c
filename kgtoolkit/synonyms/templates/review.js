// Names reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { properties, pairs } = data;
const ROW_HEIGHT = 52;
const RESTORE_DELAY_MS = 50;
const KINDS = {
  equivalent: ["equivalent", "means the same as", "Equivalent"],
  inverse: ["inverse", "is the inverse of", "Inverse"],
  subproperty: ["sub-property", "is a sub-property of", "A is narrower than B"],
  parent: ["parent", "has the sub-property", "B is narrower than A"],
};
const ORDERS = {
  score: () => 0,
  facts: (x, y) => fewerFacts(y) - fewerFacts(x),
  jaccard: (x, y) => (y.jaccard ?? 0) - (x.jaccard ?? 0),
  group: (x, y) => (x.group ?? pairs.length) - (y.group ?? pairs.length),
  name: (x, y) => x.a - y.a || x.b - y.b,
};

const store = new DecisionStore(data.storage);
const numberOf = new Map(properties.map((property, number) => [property.name, number]));
const pairById = new Map();
// For each pair: its kind, the property to keep or null, and whether it is accepted, or null while undecided.
const choices = [];
const undoing = [];
let shown = [];
let position = 0;

function element(tag, attributes, ...children) {
  const made = Object.assign(document.createElement(tag), attributes);
  made.append(...children.flat());
  return made;
}

const fewerFacts = (pair) => Math.min(properties[pair.a].facts, properties[pair.b].facts);
const statusOf = ({ accepted }) => (accepted === null ? "open" : accepted ? "accepted" : "rejected");
const keepers = (pair) => [null, pair.a, pair.b];
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;

function passingFilters(candidates) {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [kind, status] = ["kind", "status"].map((id) => byId(id).value);
  return candidates.filter((pair) => {
    const choice = choices[pair.number];
    if (kind && kind !== choice.kind.replace("parent", "subproperty")) return false;
    return (!status || status === statusOf(choice)) && words.every((word) => pair.text.includes(word));
  });
}

function filter() {
  shown = passingFilters(pairs).sort(ORDERS[byId("sort").value]);
  drawCount();
  select(0);
}

function drawCount() {
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  byId("shown").textContent = `${shown.length.toLocaleString("en")} of ${count(pairs.length, "pair")}`;
}

function select(wanted) {
  position = Math.max(0, Math.min(wanted, shown.length - 1));
  const list = byId("list");
  const lowest = (position + 1) * ROW_HEIGHT - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), position * ROW_HEIGHT);
  list.setAttribute("aria-activedescendant", `row-${position}`);
  drawRows();
  drawDetail();
}

// Only the rows in view exist, so the page is as quick with many pairs as with few.
function drawRows() {
  const list = byId("list");
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
  const rows = shown.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10).map((pair, offset) => {
    const [at, choice] = [first + offset, choices[pair.number]];
    const status = statusOf(choice);
    const row = element(
      "div",
      { id: `row-${at}`, className: `row ${status}`, role: "option", ariaSelected: String(at === position) },
      element("span", { className: "mark", title: status }, { open: "", accepted: "✓", rejected: "✕" }[status]),
      element("div", { className: "names" }, [pair.a, pair.b].map((id) => element("div", {}, properties[id].shown))),
      element("span", { className: `badge ${choice.kind}` }, KINDS[choice.kind][0]),
      element("span", { className: "number" }, pair.score?.toFixed(2) ?? ""),
    );
    row.style.top = `${at * ROW_HEIGHT}px`;
    row.onclick = () => select(at);
    return row;
  });
  byId("rows").replaceChildren(...rows);
}

function card(title, className, content) {
  return element("div", { className: `card ${className}` }, element("h3", {}, title), content);
}

function listOf(lines, otherwise) {
  if (!lines.length) return element("p", { className: "faint" }, otherwise);
  return element("ul", {}, lines.map((line) => element("li", {}, line)));
}

function ruleTable(rules) {
  if (!rules.length) return listOf([], "No rule defines both.");
  const row = (tag, [first, ...rest]) =>
    element("tr", {}, element(tag, {}, first), rest.map((text) => element(tag, { className: "number" }, text)));
  const rows = rules.map(([body, ...shares]) => row("td", [body, ...shares.map(percent)]));
  return element("table", {}, row("th", ["Body", "Confidence A", "B", "Coverage A", "B"]), rows);
}

// The buttons and menus are never replaced, so that a menu keeps the focus, and the keys, while one types in it.
function drawActions(pair, choice) {
  byId("accept").ariaPressed = String(choice.accepted === true);
  byId("reject").ariaPressed = String(choice.accepted === false);
  byId("pair-kind").value = choice.kind;
  byId("keep").selectedIndex = keepers(pair).indexOf(choice.keep);
  byId("keep").hidden = !joins(choice);
}

function evidence(pair) {
  const examples = (side, property, facts) =>
    card(`${side}: ${property.shown} · ${count(property.facts, "fact")}`, "", listOf(facts.map((f) => f.join(" → ")), ""));
  const backwards = pair.kind === "inverse" ? ", with B read backwards" : "";
  return [
    element("div", { className: "two" }, examples("A", properties[pair.a], pair.examples_a), examples("B", properties[pair.b], pair.examples_b)),
    element(
      "div",
      { className: "two" },
      card("For", "for", listOf(pair.supporting, "Nothing strong.")),
      card("Against", "against", listOf(pair.against, "Nothing found.")),
    ),
    card(`Shared rules${backwards}: ${pair.shared_rules}`, "", ruleTable(pair.rules)),
  ];
}

function origin(pair) {
  if (pair.earlier) return `Decided earlier. ${pair.comment}`;
  if (!pair.rules) return "Decided on another page for this graph.";
  return `Score ${pair.score.toFixed(2)} · Jaccard ${pair.jaccard.toFixed(2)}${pair.group ? ` · group ${pair.group}` : ""}`;
}

function drawDetail() {
  const pair = shown[position];
  byId("actions").hidden = !pair;
  byId("evidence").replaceChildren(...(pair?.rules ? evidence(pair) : []));
  if (!pair) return byId("claim").replaceChildren(listOf([], "No pair to show."));
  const choice = choices[pair.number];
  const name = (number) => element("bdi", { title: properties[number].name }, properties[number].shown);
  byId("claim").replaceChildren(
    element("h2", {}, name(pair.a), element("span", {}, ` ${KINDS[choice.kind][1]} `), name(pair.b)),
    element("div", { className: "faint" }, origin(pair)),
  );
  drawActions(pair, choice);
}

function drawTally() {
  const tally = (status) => `${choices.filter((choice) => statusOf(choice) === status).length} ${status}`;
  byId("tally").textContent = `${tally("accepted")} · ${tally("rejected")}${store.isSaved ? "" : " · not saved yet"}`;
  // Merging refuses a group that holds a rejected pair or a sub-property, so say that while it is easy to mend.
  const parents = properties.map((_, id) => id);
  const root = (id) => (parents[id] === id ? id : (parents[id] = root(parents[id])));
  const decided = pairs.filter((pair) => choices[pair.number].accepted !== null);
  const isLink = (pair) => choices[pair.number].accepted && joins(choices[pair.number]);
  const ends = (pair) => [pair.a, pair.b].sort().join();
  const links = new Set(decided.filter(isLink).map(ends));
  for (const pair of decided.filter(isLink)) parents[root(pair.a)] = root(pair.b);
  const torn = decided.find((pair) => !links.has(ends(pair)) && root(pair.a) === root(pair.b));
  byId("conflict").hidden = !torn;
  if (torn) {
    const names = `${properties[torn.a].shown} and ${properties[torn.b].shown}`;
    byId("conflict").textContent = `You keep ${names} apart, but other accepted pairs join them. Change one before merging.`;
  }
}

// A pair's id is the same on every page: its names in order, and a count, as a file may decide a pair in two ways.
function enrol(pair) {
  const names = [pair.a, pair.b].map((number) => properties[number].name).sort();
  let repeat = 0;
  while (pairById.has(JSON.stringify([...names, repeat]))) repeat += 1;
  const spellings = [pair.a, pair.b].flatMap((number) => [properties[number].name, properties[number].shown]);
  pair.id = JSON.stringify([...names, repeat]);
  pair.number = choices.length;
  pair.text = spellings.join(" ").toLowerCase();
  pairById.set(pair.id, pair);
  choices.push(pair.earlier ?? { kind: pair.kind, keep: null, accepted: null });
}

// A stored choice speaks of names, since another page may list the pair the other way round.
function toStored(pair, choice) {
  return { ...choice, a: properties[pair.a].name, keep: properties[choice.keep]?.name ?? null };
}

function fromStored(pair, { a, kind, keep, accepted }) {
  const turned = { subproperty: "parent", parent: "subproperty" }[kind] ?? kind;
  return { kind: numberOf.get(a) === pair.a ? kind : turned, keep: numberOf.get(keep) ?? null, accepted };
}

// Takes in the decisions of earlier visits and other tabs. Those on pairs that this page lacks join its list.
function restore() {
  store.load((id) => JSON.parse(id).slice(0, 2).every((name) => numberOf.has(name)));
  const added = [];
  for (const [id, stored] of store.choices) {
    while (!pairById.has(id) && stored.accepted !== null) {
      const other = JSON.parse(id).find((name) => name !== stored.a);
      const pair = { a: numberOf.get(stored.a), b: numberOf.get(other), kind: stored.kind };
      enrol(pair);
      pairs.push(pair);
      added.push(pair);
    }
    const pair = pairById.get(id);
    if (pair) choices[pair.number] = fromStored(pair, stored);
  }
  shown = shown.concat(passingFilters(added));
  drawTally();
  drawCount();
  drawRows();
  drawDetail();
}

function set(pair, choice) {
  choices[pair.number] = choice;
  store.set(pair.id, toStored(pair, choice));
  drawTally();
}

function update(changes, step = 0) {
  const pair = shown[position];
  if (!pair) return;
  const choice = { ...choices[pair.number], ...changes };
  if (!isSameChoice(choice, choices[pair.number])) {
    undoing.push([pair, choices[pair.number]]);
    set(pair, choice);
  }
  select(position + step);
}

function cycle(field, options) {
  const pair = shown[position];
  if (!pair) return;
  const values = options(pair);
  update({ [field]: values[(values.indexOf(choices[pair.number][field]) + 1) % values.length] });
}

function undo() {
  if (!undoing.length) return;
  const [pair, choice] = undoing.pop();
  set(pair, choice);
  select(shown.includes(pair) ? shown.indexOf(pair) : position);
}

function save() {
  restore();
  const href = URL.createObjectURL(new Blob([sssomText(data, choices)], { type: "text/tab-separated-values" }));
  element("a", { href, download: "decisions.sssom.tsv" }).click();
  store.markSaved();
  drawTally();
}

const KEYS = {
  arrowdown: () => select(position + 1),
  arrowup: () => select(position - 1),
  j: () => select(position + 1),
  k: () => select(position - 1),
  pagedown: () => select(position + 10),
  pageup: () => select(position - 10),
  home: () => select(0),
  end: () => select(shown.length),
  a: () => update({ accepted: true }, 1),
  r: () => update({ accepted: false }, 1),
  x: () => update({ accepted: null }),
  u: undo,
  c: () => cycle("kind", () => Object.keys(KINDS)),
  w: () => cycle("keep", keepers),
  s: save,
  "/": () => byId("search").select(),
};

const focusList = () => byId("list").focus();

document.addEventListener("keydown", (event) => {
  const pressed = event.key.toLowerCase();
  let action = KEYS[pressed];
  if (event.ctrlKey || event.metaKey || event.altKey) action = pressed === "s" && !event.altKey ? save : null;
  else if (event.target.id === "search") action = ["enter", "escape", "arrowdown"].includes(pressed) ? focusList : null;
  else if (event.target.tagName === "SELECT") action = pressed === "escape" ? focusList : null;
  else if (event.repeat && "ars".includes(pressed)) action = () => {}; // A held key must not decide unseen pairs.
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("beforeunload", (event) => store.isSaved || event.preventDefault());
addEventListener("resize", drawRows);
byId("list").addEventListener("scroll", drawRows);
byId("filters").addEventListener("input", filter);

// Saving in another tab changes many items at once, and one look at all of them is enough.
let pendingRestore;
addEventListener("storage", () => {
  clearTimeout(pendingRestore);
  pendingRestore = setTimeout(restore, RESTORE_DELAY_MS);
});

// Unlike the keys, Accept and Reject stay on the pair, so that its kind and what to keep can still be chosen.
const BUTTONS = {
  accept: () => update({ accepted: true }),
  reject: () => update({ accepted: false }),
  next: () => select(position + 1),
  save,
};
for (const [id, action] of Object.entries(BUTTONS)) {
  byId(id).onclick = ({ detail: clicks }) => {
    if (clicks <= 1 || id === "next") action();
    if (clicks) focusList(); // Otherwise the space bar would press the button again, for another pair.
  };
}

byId("pair-kind").append(...Object.entries(KINDS).map(([value, words]) => element("option", { value }, words[2])));
byId("pair-kind").onchange = ({ target }) => update({ kind: target.value });
byId("keep").onchange = ({ target }) => update({ keep: keepers(shown[position])[target.selectedIndex] });
// A menu that has the focus takes every letter. After a choice with the mouse, the keys go back to the list.
for (const menu of document.querySelectorAll("select")) {
  let isByMouse = false;
  menu.addEventListener("pointerdown", () => (isByMouse = true));
  menu.addEventListener("keydown", () => (isByMouse = false));
  menu.addEventListener("change", () => isByMouse && focusList());
}

pairs.forEach(enrol);
restore();
filter();
