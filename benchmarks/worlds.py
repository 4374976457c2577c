"""Small made-up graphs, as regular as a firm's own data and unlike a sample of Wikidata."""

import numpy as np
from scipy import sparse

import kgtoolkit as kg

_MOST_FACTS = 3000  # of one property


def world(seed: int) -> kg.Graph:
    """Entities have a class, one of two sorts within it, and a circle. Properties link classes, or follow others."""
    chance = np.random.default_rng([2_000_003, seed])
    sizes = np.exp(chance.uniform(np.log([80, 4, 4, 4, 20]), np.log([900, 30, 100, 400, 900]))).astype(int)
    classes, count = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1]), sizes.sum()
    sort, circle = chance.integers(2, size=count), chance.integers(chance.choice([4, 30]), size=count)

    def members(odds: list[float]) -> np.ndarray:
        found = classes[chance.choice(5, p=odds)]
        return found[sort[found] == chance.integers(2)] if len(found) > 40 and chance.random() < 0.25 else found

    def linked() -> sparse.coo_array:
        subjects, objects = members([0.6, 0, 0.1, 0.1, 0.2]), members([0.3, 0.2, 0.2, 0.15, 0.15])
        subjects = np.repeat(subjects, 1 + chance.poisson(chance.choice([0, 0, 0, 0.5, 3]), len(subjects)))
        odds = chance.permutation(len(objects)) + 1.0
        odds = odds ** -chance.choice([0, 0, 1]) * (
            1 + chance.choice([0, 999]) * (circle[subjects, None] == circle[objects])
        )
        picks = (odds / chance.exponential(size=odds.shape)).argmax(axis=1)
        return sparse.coo_array((np.ones(len(subjects)), (subjects, objects[picks])), (count, count))

    tables = [linked() for _ in range(chance.integers(4, 12))]
    for _ in range(chance.integers(2, 25)):
        first, second = (tables[chance.integers(len(tables))] for _ in range(2))
        path = (first @ (second.T if chance.random() < 0.3 else second)).tocoo()
        if 30 < path.nnz < _MOST_FACTS:
            tables.append(path)

    facts = []
    for number, table in enumerate(tables):
        rows = np.flatnonzero((chance.random(table.nnz) < chance.choice([0.6, 0.9, 1])) & (table.row != table.col))
        by_sort = chance.choice([0, 1], p=[0.75, 0.25]) * sort[table.coords[chance.integers(2)]]  # as son and daughter
        facts += [(f"urn:{table.row[row]}", f"r{number}-{by_sort[row]}", f"urn:{table.col[row]}") for row in rows]
    return kg.load(facts)
