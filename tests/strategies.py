import random

from hypothesis import strategies as st


def random_graph(seed, entities=6, relations=3, facts=20):
    """Dense enough for triangles, with self-loops and, half of the time, a symmetric relation."""
    chance = random.Random(seed)
    names = [f"e{number}" for number in range(chance.randint(2, entities))]
    graph = {
        (chance.choice(names), f"r{chance.randrange(relations)}", chance.choice(names))
        for _ in range(chance.randint(1, facts))
    }
    if chance.random() < 0.5:
        graph |= {(object_, relation, subject) for subject, relation, object_ in graph if relation == "r0"}
    return sorted(graph)


def small_graphs(**sizes):
    return st.integers(0, 10**6).map(lambda seed: random_graph(seed, **sizes))
