// The saved file: every row of the earlier file in its place, and then the new decisions.
// A row is a map of cells by column, each spelled as the file has it.
const joins = ({ kind }) => kind === "equivalent" || kind === "inverse";
const isSameChoice = (one, other) => ["kind", "keep", "accepted"].every((field) => one[field] === other[field]);

function sssomText({ sssom, properties, pairs }, choices) {
  const rows = sssom.rows.map((cells) => new Map(sssom.columns.map((column, at) => [column, cells[at]])));
  for (const pair of pairs) {
    const choice = choices[pair.number];
    if (!pair.earlier) {
      if (choice.accepted !== null) rows.push(decidedRow(new Map(), null, pair, choice));
    } else if (!isSameChoice(choice, pair.earlier)) {
      for (const [at, subject] of pair.rows) {
        rows[at] = choice.accepted === null ? clearedRow(rows[at]) : decidedRow(rows[at], subject, pair, choice);
      }
    }
  }
  return sssom.heading + rows.map((row) => sssom.columns.map((column) => row.get(column) ?? "").join("\t") + "\n").join("");

  // A row whose decision is taken back stays as a suggestion, with whatever else it says.
  function clearedRow(row) {
    const emptied = ["predicate_modifier", ...sssom.reviewerColumns].map((column) => [column, ""]);
    return new Map([...row, ...emptied, ["mapping_justification", sssom.unreviewed]]);
  }

  function decidedRow(before, subjectBefore, pair, choice) {
    const [subject, object] = choice.kind === "parent" ? [pair.b, pair.a] : [pair.a, pair.b];
    const row = subjectBefore === object ? withEndsExchanged(before) : new Map(before);
    for (const [end, number] of Object.entries({ subject, object })) {
      if (!row.has(`${end}_id`)) row.set(`${end}_id`, properties[number].id).set(`${end}_label`, properties[number].label);
    }
    const keeps = choice.accepted && joins(choice) && choice.keep !== null;
    row.set("predicate_id", sssom.predicates[choice.kind] ?? sssom.predicates.subproperty);
    row.set("predicate_modifier", choice.accepted ? "" : "Not");
    row.set("mapping_justification", sssom.reviewed);
    row.set("other", withKeep(row.get("other") ?? "", keeps ? (choice.keep === subject ? "subject" : "object") : null));
    return row;
  }
}

function withEndsExchanged(row) {
  const twinOf = (column) => column.replace(/^(subject|object)_/, (_, end) => (end === "subject" ? "object_" : "subject_"));
  return new Map([...row].map(([column, text]) => [column, row.get(twinOf(column)) ?? text]));
}

// The cell `other` holds settings between bars, of which only `keep` is ours.
function withKeep(cell, side) {
  const quote = cell.startsWith('"') ? '"' : "";
  const settings = (quote ? cell.slice(1, -1) : cell).split("|").filter((setting) => setting && !/^\s*keep\s*=/i.test(setting));
  return quote + [...settings, ...(side ? [`keep=${side}`] : [])].join("|") + quote;
}
