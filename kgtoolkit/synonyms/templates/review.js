"use strict";
// Names reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const { properties, pairs, sssom, key } = JSON.parse(byId("data").textContent);
const ROW_HEIGHT = 52;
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

// For each pair: its kind, the property to keep or null, and whether it is accepted, or null while undecided.
const choices = pairs.map((pair) => pair.earlier ?? { kind: pair.kind, keep: null, accepted: null });
const changed = new Set();
const undoing = [];
let shown = [];
let position = 0;
let isSaved = true;

function element(tag, attributes, ...children) {
  const made = Object.assign(document.createElement(tag), attributes);
  made.append(...children.flat());
  return made;
}

const fewerFacts = (pair) => Math.min(properties[pair.a].facts, properties[pair.b].facts);
const statusOf = ({ accepted }) => (accepted === null ? "open" : accepted ? "accepted" : "rejected");
const joins = ({ kind }) => kind === "equivalent" || kind === "inverse";
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [kind, status, order] = ["kind", "status", "sort"].map((id) => byId(id).value);
  shown = pairs.filter((pair) => {
    const choice = choices[pair.number];
    if (kind && kind !== choice.kind.replace("parent", "subproperty")) return false;
    return (!status || status === statusOf(choice)) && words.every((word) => pair.text.includes(word));
  });
  shown.sort(ORDERS[order]);
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  byId("shown").textContent = `${shown.length.toLocaleString("en")} of ${count(pairs.length, "pair")}`;
  select(0);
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

function actions(pair, choice) {
  const button = (text, accepted) => {
    const attributes = { className: statusOf({ accepted }), ariaPressed: String(choice.accepted === accepted) };
    return element("button", { ...attributes, onclick: () => decide(accepted) }, text);
  };
  const menu = (ariaLabel, options, chosen, change) => {
    const items = options.map(([value, text]) => element("option", { selected: value === chosen }, text));
    const onchange = ({ target }) => update(change(options[target.selectedIndex][0]));
    return element("select", { ariaLabel, onchange }, items);
  };
  const kinds = Object.entries(KINDS).map(([kind, words]) => [kind, words[2]]);
  const keepers = [[null, "Keep the largest"], [pair.a, "Keep A"], [pair.b, "Keep B"]];
  const menus = [menu("Kind of this pair", kinds, choice.kind, (kind) => ({ kind }))];
  if (joins(choice)) menus.push(menu("Property to keep", keepers, choice.keep, (keep) => ({ keep })));
  return element("div", { className: "actions" }, button("✓ Accept", true), button("✕ Reject", false), menus);
}

function drawDetail() {
  const pair = shown[position];
  if (!pair) return byId("detail").replaceChildren(listOf([], "No pair to show."));
  const [a, b, choice] = [properties[pair.a], properties[pair.b], choices[pair.number]];
  const name = (property) => element("bdi", { title: property.name }, property.shown);
  const parts = [element("h2", {}, name(a), element("span", {}, ` ${KINDS[choice.kind][1]} `), name(b))];
  if (pair.earlier) {
    parts.push(listOf([], `Decided earlier. ${pair.comment}`), actions(pair, choice));
  } else {
    const group = pair.group ? ` · group ${pair.group}` : "";
    const examples = (side, property, facts) =>
      card(`${side}: ${property.shown} · ${count(property.facts, "fact")}`, "", listOf(facts.map((f) => f.join(" → ")), ""));
    parts.push(
      element("div", { className: "faint" }, `Score ${pair.score.toFixed(2)} · Jaccard ${pair.jaccard.toFixed(2)}${group}`),
      actions(pair, choice),
      element("div", { className: "two" }, examples("A", a, pair.examples_a), examples("B", b, pair.examples_b)),
      element(
        "div",
        { className: "two" },
        card("For", "for", listOf(pair.supporting, "Nothing strong.")),
        card("Against", "against", listOf(pair.against, "Nothing found.")),
      ),
      card(`Shared rules: ${pair.shared_rules}`, "", ruleTable(pair.rules)),
    );
  }
  byId("detail").replaceChildren(...parts);
}

function drawTally() {
  const tally = (status) => `${choices.filter((choice) => statusOf(choice) === status).length} ${status}`;
  byId("tally").textContent = `${tally("accepted")} · ${tally("rejected")}${isSaved ? "" : " · not saved yet"}`;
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

function set(number, choice) {
  choices[number] = choice;
  changed.add(number);
  isSaved = false;
  store();
}

function store() {
  try {
    localStorage.setItem(key, JSON.stringify({ isSaved, made: [...changed].map((number) => [number, choices[number]]) }));
  } catch {
    // Without storage the decisions last until the page is closed, which asks first.
  }
  drawTally();
}

function restore() {
  try {
    const stored = JSON.parse(localStorage.getItem(key)) ?? { isSaved, made: [] };
    for (const [number, choice] of stored.made) {
      choices[number] = choice;
      changed.add(number);
    }
    isSaved = stored.isSaved;
  } catch {
    // As in `store`.
  }
}

function update(changes, step = 0) {
  const pair = shown[position];
  if (!pair) return;
  undoing.push([pair, choices[pair.number]]);
  set(pair.number, { ...choices[pair.number], ...changes });
  select(position + step);
}

const decide = (accepted) => update({ accepted }, 1);

function cycle(field, options) {
  const pair = shown[position];
  if (!pair) return;
  const values = options(pair);
  update({ [field]: values[(values.indexOf(choices[pair.number][field]) + 1) % values.length] });
}

function undo() {
  if (!undoing.length) return;
  const [pair, choice] = undoing.pop();
  set(pair.number, choice);
  select(shown.includes(pair) ? shown.indexOf(pair) : position);
}

function line(pair) {
  const choice = choices[pair.number];
  const [subject, object] = choice.kind === "parent" ? [pair.b, pair.a] : [pair.a, pair.b];
  const keeps = choice.accepted && joins(choice) && choice.keep !== null;
  const cells = {
    subject_id: properties[subject].id,
    subject_label: properties[subject].label,
    predicate_id: sssom.predicates[choice.kind] ?? sssom.predicates.subproperty,
    predicate_modifier: choice.accepted ? "" : "Not",
    object_id: properties[object].id,
    object_label: properties[object].label,
    mapping_justification: sssom.reviewed,
    other: keeps ? `keep=${choice.keep === subject ? "subject" : "object"}` : "",
    comment: pair.comment,
  };
  return sssom.columns.map((column) => cells[column] ?? "").join("\t") + "\n";
}

function save() {
  const lines = pairs.filter((pair) => choices[pair.number].accepted !== null).map(line);
  const href = URL.createObjectURL(new Blob([sssom.heading, ...lines], { type: "text/tab-separated-values" }));
  element("a", { href, download: "decisions.sssom.tsv" }).click();
  isSaved = true;
  store();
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
  a: () => decide(true),
  r: () => decide(false),
  x: () => update({ accepted: null }),
  u: undo,
  c: () => cycle("kind", () => Object.keys(KINDS)),
  w: () => cycle("keep", (pair) => [null, pair.a, pair.b]),
  s: save,
  "/": () => byId("search").select(),
};

document.addEventListener("keydown", (event) => {
  const pressed = event.key.toLowerCase();
  let action = KEYS[pressed];
  if (event.ctrlKey || event.metaKey || event.altKey) action = pressed === "s" && !event.altKey ? save : null;
  else if (event.target.id === "search") action = ["enter", "escape", "arrowdown"].includes(pressed) ? () => byId("list").focus() : null;
  else if (event.target.tagName === "SELECT" && pressed.length > 1) action = null;
  else if (event.repeat && "ars".includes(pressed)) action = () => {}; // A held key must not decide unseen pairs.
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("beforeunload", (event) => isSaved || event.preventDefault());
addEventListener("resize", drawRows);
byId("list").addEventListener("scroll", drawRows);
byId("save").onclick = save;
byId("filters").addEventListener("input", filter);

pairs.forEach((pair, number) => {
  const names = [pair.a, pair.b].flatMap((id) => [properties[id].name, properties[id].shown]);
  Object.assign(pair, { number, text: names.join(" ").toLowerCase() });
});
restore();
drawTally();
filter();
