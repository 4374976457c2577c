"""Answering questions: the best candidates for each open slot, with their probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Ints, strings, take, to_arrow
from ..evaluation.known import Queries
from ..progress import task
from ..results import Table
from ..store.names import Names
from .evidence import Explained
from .questions import WHOLE_FACT, Question
from .slots import SLOTS, Facts, SlotScorer

_CELLS_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class Wish:
    top: int
    new_only: bool
    candidates: Callable[[str], Ints] | None  # for a slot


def answer(
    scorer: SlotScorer, questions: list[Question], temperatures: dict[str, float], wish: Wish
) -> dict[str, Ints]:
    """Columns of answers, by question and then best first. A whole fact is ranked among all objects."""
    *ids, slots, is_exact, _, _ = (np.array(column) for column in zip(*questions, strict=True))
    facts, parts = Facts(*ids), []
    with torch.no_grad(), task("Answering", len(questions)) as advance:
        for kind in np.unique(slots).tolist():
            slot = "object" if kind == WHOLE_FACT else kind
            allowed = torch.ones(scorer.size(slot), dtype=torch.bool)
            if wish.candidates:
                allowed = torch.zeros_like(allowed).index_fill_(0, torch.from_numpy(wish.candidates(slot)), True)
            numbers, size = np.flatnonzero(slots == kind), max(_CELLS_AT_ONCE // scorer.width(slot), 1)
            for batch in np.split(numbers, range(size, len(numbers), size)):
                scores, known = scorer.scores(slot, facts.rows(batch)), scorer.known(slot, facts.rows(batch))
                known[torch.from_numpy(~is_exact[batch])] = False
                left_out = (known | ~allowed) if wish.new_only else (~allowed).repeat(len(batch), 1)
                if kind == WHOLE_FACT:
                    chosen = torch.from_numpy(facts.object[batch])[:, None]
                    left_out.scatter_(1, chosen, False)
                scores.masked_fill_(left_out, -torch.inf)
                if kind == WHOLE_FACT:
                    ranks = (scores >= scores.gather(1, chosen)).sum(1, keepdim=True)
                else:
                    chosen = scores.topk(min(wish.top, scores.shape[1])).indices  # (batch, top)
                    ranks = torch.arange(1, chosen.shape[1] + 1).expand_as(chosen)
                columns = {
                    "query": torch.from_numpy(batch)[:, None].expand_as(chosen),
                    "rank": ranks,
                    "answer": chosen,
                    "score": scores.gather(1, chosen),
                    "probability": (scores / temperatures[slot]).softmax(1).gather(1, chosen),
                    "known": known.gather(1, chosen),
                }
                exists = ~left_out.gather(1, chosen)
                parts.append({name: column[exists].numpy() for name, column in columns.items()})
                advance(len(batch))
    order = np.argsort(np.concatenate([part["query"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def as_table(found: dict[str, Ints], questions: list[Question], scorer: SlotScorer, *, is_batch: bool) -> Table:
    """A batch's rows also say which query they answer, counted from 1."""
    vocabulary, explain = scorer.vocabulary, scorer.evidence
    entities, relations, steps = vocabulary
    names = {slot: vocabulary.names_for(slot) for slot in (*SLOTS, WHOLE_FACT)}
    answers = zip(found["query"].tolist(), found["answer"].tolist(), strict=True)
    columns = {}
    if is_batch:
        columns["query"] = to_arrow(np.array([question.number for question in questions])[found["query"]])
        for slot in SLOTS[: 4 if len(steps) else 3]:
            terms = (
                "?"
                if question.slot == slot
                else question.typed_time
                if slot == "time"
                else names[slot][getattr(question, slot)]
                for question in questions
            )
            columns[slot] = take(strings(terms), found["query"])
    columns["rank"] = to_arrow(found["rank"])
    columns["answer"] = strings(names[questions[query].slot][id_] for query, id_ in answers)
    columns |= {name: to_arrow(found[name].astype(float).round(6)) for name in ("score", "probability")}
    columns["known"] = to_arrow(found["known"])
    shown: dict[str, Names] = {"subject": entities, "relation": relations, "object": entities, "answer": entities}
    shown = {name: names for name, names in shown.items() if name in columns}
    if explain is None:
        return Table(columns, **shown)
    asked = Facts(*(np.array([getattr(question, slot) for question in questions])[found["query"]] for slot in SLOTS))
    slots = np.array([question.slot for question in questions])[found["query"]]
    facts = Facts(*(np.where(slots == slot, found["answer"], ids) for slot, ids in zip(SLOTS, asked, strict=True)))
    facts, inverse = scorer.timeless_where_undated(facts), slots == "subject"
    queries = Queries(np.where(inverse, facts.object, facts.subject), facts.relation, inverse, facts.time)
    given = np.where(inverse, facts.subject, facts.object)
    return Explained(columns, lambda rows, most: explain(queries.rows(rows), given[rows], most), entities, **shown)
