"""The bundled example, `--kg example`: a synthetic town of families, firms and fairs.

Everything in it is generated, the people's names too. These patterns are planted:

- Rules: a father's or a mother's father is a grandfather; spouses are mutual; people mostly live where
  their employer is based; a place of birth lies in one's country.
- Synonyms, as if two sources had been joined: `grandfather` and `granddad`, `citizenOf` and
  `nationality`, `worksFor` and `employer`. Each person is described in one source's words, so no fact has both.
- Dated events: now and then a worker visits the fair that their trade holds in that quarter, and the
  fair mostly welcomes them on that day.
"""

import random
from datetime import date, timedelta

Fact = tuple[str, ...]

SYNONYMS = (("grandfather", "granddad"), ("citizenOf", "nationality"), ("worksFor", "employer"))

_TREES = "Alder Ash Aspen Beech Birch Cedar Elm Fir Hazel Holly Juniper Larch Laurel Linden Maple Oak"
_MORE_TREES = "Olive Pine Poplar Rowan Spruce Walnut Willow Yew"
_COUNTRIES = {
    "Northland": ("Frostport", "Pinehaven", "Coldbrook"),
    "Southland": ("Sunbay", "Palmford", "Warmwell"),
    "Eastland": ("Dawnton", "Earlywick", "Morningside"),
    "Westland": ("Duskham", "Lateborough", "Eveningdale"),
}
_TRADES = ("Mill", "Works", "Press", "Foundry")


def example_facts(seed: int = 0) -> list[Fact]:
    """Subject, relation, object and, for events, a date."""
    chance = random.Random(seed)
    cities = [city for cities in _COUNTRIES.values() for city in cities]
    firms = {f"{city} {_TRADES[number % len(_TRADES)]}": city for number, city in enumerate(cities)}
    facts: list[Fact] = [(city, "locatedIn", land) for land, cities in _COUNTRIES.items() for city in cities]
    facts += [(firm, "basedIn", city) for firm, city in firms.items()]
    fairs = {firm: [f"{season} {firm.split()[1]} Fair" for season in ("Winter", "Spring")] for firm in firms}

    def word(synonyms: tuple[str, str], person: str) -> str:
        return random.Random(f"{seed} {person}").choice(synonyms)

    grandfather, citizen_of, works_for = SYNONYMS
    for family in f"{_TREES} {_MORE_TREES}".split():
        elder, other_elder, father, mother, *children = people = [
            f"{name} {family}" for name in ("Gus", "Hal", "Finn", "Mia", "Ada", "Bo")
        ]
        facts += [(father, "father", elder), (mother, "father", other_elder)]
        facts += [(father, "spouse", mother), (mother, "spouse", father)]
        for child in children:
            facts += [(child, "father", father), (child, "mother", mother)]
            facts += [(child, word(grandfather, child), man) for man in people[:2] if chance.random() < 0.9]
        for person in people:
            country = chance.choice(list(_COUNTRIES))
            facts += [(person, "bornIn", chance.choice(_COUNTRIES[country]))]
            facts += [(person, word(citizen_of, person), country)]
        for worker in (father, mother, *children):
            firm = chance.choice(list(firms))
            home = firms[firm] if chance.random() < 0.85 else chance.choice(cities)
            facts += [(worker, word(works_for, worker), firm), (worker, "livesIn", home)]
            facts += _visits(worker, fairs[firm], chance)
    return facts


def _visits(worker: str, fairs: list[str], chance: random.Random) -> list[Fact]:
    facts: list[Fact] = []
    for week in sorted(chance.sample(range(26), 8)):
        day, fair = str(date(2024, 1, 1) + timedelta(weeks=week)), fairs[week // 13]
        facts.append((worker, "visits", fair, day))
        if chance.random() < 0.8:
            facts.append((fair, "welcomes", worker, day))
    return facts
