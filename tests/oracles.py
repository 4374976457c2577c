"""Slow twins of the fast paths. They follow the definitions and share no code with the package."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np

VARIABLES = ("?a", "?b", "?c", "?d", "?e")


def canonical(head, body):
    """A rule, whatever the order of its atoms and the names of its further variables."""
    swapped = {"?c": "?d", "?d": "?c"}
    other = [(swapped.get(s, s), r, swapped.get(o, o)) for s, r, o in body]
    return tuple(head), min(tuple(sorted(map(tuple, body))), tuple(sorted(other)))


def is_closed(atoms):
    uses = Counter(term for subject, _, object_ in atoms for term in (subject, object_) if term in VARIABLES)
    return all(count > 1 for count in uses.values())


def is_connected(atoms):
    reached = set(atoms[0][::2]) & set(VARIABLES)
    for _ in atoms:
        reached |= {term for atom in atoms if reached & set(atom[::2]) for term in atom[::2] if term in VARIABLES}
    return all(reached & set(atom[::2]) for atom in atoms)


def groundings(body, facts, binding=None):
    """Every assignment of the body's variables under which all its atoms are facts."""
    binding = binding or {}
    if not body:
        yield binding
        return
    for fact in facts:
        extended = dict(binding)
        if all(
            extended.setdefault(term, value) == value if term in VARIABLES else term == value
            for term, value in zip(body[0], fact, strict=True)
        ):
            yield from groundings(body[1:], facts, extended)


def measures(head, predictions, facts):
    """Support, body size and PCA body size."""
    pairs = {(s, o) for s, r, o in facts if r == head[1]}
    subjects, objects = {s for s, _ in pairs}, {o for _, o in pairs}
    by_subject = head[0] in VARIABLES and (head[2] not in VARIABLES or len(subjects) >= len(objects))
    judged = {(s, o) for s, o in predictions if (s in subjects if by_subject else o in objects)}
    return len(predictions & pairs), len(predictions), len(judged)


def predictions(head, body, facts, injective=False):
    return {
        (found.get(head[0], head[0]), found.get(head[2], head[2]))
        for found in groundings(body, facts)
        if not injective or len(set(found.values())) == len(found)
    }


def has_self_loops(relation, facts):
    pairs = {(s, o) for s, r, o in facts if r == relation}
    loops = sum(s == o for s, o in pairs)
    return loops >= 2 and 10 * loops >= len({s for s, _ in pairs})


def conflict(fact, facts):
    """The entity that a new fact conflicts with, or None."""
    subject, relation, object_ = fact
    pairs = {(s, o) for s, r, o in facts if r == relation}
    counts = list(Counter(s for s, _ in pairs).values())
    objects = [o for s, o in pairs if s == subject and 10 * counts.count(1) >= 8 * len(counts)]
    subjects = [s for s, o in pairs if o == object_ and 10 * len({o for _, o in pairs}) >= 9 * len(pairs)]
    return min(objects or subjects, default=None)


def all_rules(facts, max_atoms=3, injective=False, constants_for=()):
    """Every closed rule with a connected body and any support, with its measures."""
    facts = set(facts)
    relations = sorted({relation for _, relation, _ in facts})
    named = {atom for s, r, o in facts if r in constants_for for v in VARIABLES[:3] for atom in ((v, r, o), (s, r, v))}
    heads = {("?a", "?b"): [("?a", relation, "?b") for relation in relations]}
    heads |= {("?a",): [h for h in named if h[0] == "?a"], ("?b",): [h for h in named if h[2] == "?b"]}
    rules = {}
    for own, size in product(heads, range(1, max_atoms)):
        terms = (*own, *VARIABLES[2:max_atoms])
        atoms = [(s, r, o) for r in relations for s, o in permutations(terms, 2)]
        atoms += [atom for atom in named if size < 3 and set(atom) & set(terms)]
        for body in combinations(atoms, size) if heads[own] and (size < 3 or len(own) == 2) else ():
            if (
                not is_closed([heads[own][0], *body])
                or not is_connected(body)
                or not is_connected([heads[own][0], *body])
            ):
                continue
            found = predictions((own[0], None, own[-1]), body, facts, injective)
            for head in heads[own]:
                pairs = {(a if head[0] in own else head[0], b if head[2] in own else head[2]) for a, b in found}
                counts = measures(head, pairs, facts)
                if counts[0] and head not in body and sum(atom[1] == head[1] for atom in body) < 3:
                    rules[canonical(head, body)] = counts
    return rules


def chosen_rules(rules, facts, coverage="0", confidence="0", pca="0", support=1, pruning="none"):
    sizes = Counter(relation for _, relation, _ in set(facts))

    def passes(rule):
        correct, body, judged = rules[rule]
        return (
            correct >= support
            and Fraction(correct, sizes[rule[0][1]]) >= Fraction(coverage)
            and Fraction(correct, body) >= Fraction(confidence)
            and Fraction(correct, judged) >= Fraction(pca)
        )

    def pca_of(rule):
        return Fraction(rules[rule][0], rules[rule][2])

    def is_pruned(rule):
        head, body = rule
        parts = (canonical(head, part) for size in range(1, len(body)) for part in combinations(body, size))
        shorter = [part for part in parts if part in rules]
        if pruning != "none" and shorter and all(passes(part) and pca_of(part) == 1 for part in shorter):
            return True
        return pruning == "all" and any(passes(part) and pca_of(part) >= pca_of(rule) for part in shorter)

    return {rule: counts for rule, counts in rules.items() if passes(rule) and not is_pruned(rule)}


def jaccards(rules):
    definitions = {}
    for head, body in rules:
        definitions.setdefault(head[1], set()).add(body)
    return {
        (p, q): len(definitions[p] & definitions[q]) / len(definitions[p] | definitions[q])
        for p, q in combinations(sorted(definitions), 2)
        if definitions[p] & definitions[q]
    }


def rank(scores, answer, other_answers):
    """`scores` has one number per entity."""
    rivals = (score for entity, score in enumerate(scores) if entity != answer and entity not in other_answers)
    return 1 + sum(not scores[answer] > score for score in rivals)


def as_matrix(operator, k):
    """The k by k matrix by which an operator moves a point, written as a row."""
    if k == 2:
        return np.array([[operator[0], operator[1]], [-operator[1], operator[0]]])
    w, x, y, z = operator
    if k == 4:
        return np.array([[w, x, y, z], [-x, w, -z, y], [-y, z, w, -x], [-z, -y, x, w]])
    from scipy.spatial.transform import Rotation

    return Rotation.from_quat([x, y, z, w]).as_matrix() * np.linalg.norm(operator)


def chronor_scores(weights, subject, label, time):
    """The score of every object, one point at a time, in double precision."""
    entities, relations, static, times = (table.detach().double().numpy() for table in weights)
    k, timed = entities.shape[2], np.concatenate([relations[label], times[time]])
    moved = [
        point @ as_matrix(first, k) @ as_matrix(second, k)
        for point, first, second in zip(entities[subject], timed, static[label], strict=True)
    ]
    return (entities * np.array(moved)).sum(axis=(1, 2))


def chronor_loss(weights, examples, power, regularisation, smoothing):
    entities, relations, static, times = (table.detach().double().numpy() for table in weights)
    total = 0.0
    for subject, label, object_, time in examples:
        scores = chronor_scores(weights, subject, label, time)
        ends = [np.linalg.norm(entities[entity], axis=1) for entity in (subject, object_)]
        timed = np.linalg.norm(np.concatenate([relations[label], times[time]]), axis=1)
        fixed = np.linalg.norm(static[label], axis=1)
        lengths = [*ends, timed, fixed] if power == 4 else [*ends, timed * fixed]
        total += np.log(np.exp(scores).sum()) - scores[object_] + regularisation * (np.array(lengths) ** power).sum()
    changes = np.linalg.norm(np.diff(times[:-1], axis=0), axis=2) ** power
    return total / len(examples) + smoothing * changes.sum(axis=1).mean()


def gap(body, head):
    """Between two events (subject, relation, object, first, last)."""
    return min((b - h for b in range(body[3], body[4] + 1) for h in range(head[3], head[4] + 1)), key=abs)


def temporal_rules(events, windows):
    """{(head relation, body relation, body is reversed, window): (support, body size, covered heads, PCA body)}"""
    rules, relations = {}, {event[1] for event in events}
    for head, body, is_reversed, (low, high) in product(relations, relations, (False, True), windows):
        heads, bodies = ([event for event in events if event[1] == relation] for relation in (head, body))
        ends = {b: (b[2], b[0]) if is_reversed else (b[0], b[2]) for b in bodies}
        hits = [
            (b, h) for b in bodies for h in heads if b != h and ends[b] == (h[0], h[2]) and low <= gap(b, h) <= high
        ]
        side = int(len({h[2] for h in heads}) > len({h[0] for h in heads}))
        judged = sum(ends[b][side] in {h[2 * side] for h in heads} for b in bodies)
        if hits:
            measures = len({b for b, _ in hits}), len(bodies), len({h for _, h in hits}) / len(heads), judged
            rules[head, body, is_reversed, (low, high)] = measures
    return rules


def implied_edges(edges, strength):
    """The chance of each dated edge that is missing beside one of another relation, between its ends at its time."""
    dated = {edge for edge in edges if edge[3] >= 0}

    def under(relation, edge):
        return (edge[0], relation, *edge[2:])

    chances = {}
    for body, head in permutations({edge[1] for edge in dated}, 2):
        others = [under(head, edge) for edge in dated if edge[1] == body]
        confidence = sum(other in dated for other in others) / (len(others) + 5)
        for other in others:
            if other not in dated and confidence >= 0.05:
                chances[other] = min(chances.get(other, 0) + strength * confidence**2, 1)
    return chances
