"""Rules answer queries. Each rule that derives a candidate votes for it, and a kind's later votes count less."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, sort_rows
from .compiling import kernel
from .deriving import ground
from .grounding import Search, bind, forget_found, new_search, solve, unbind
from .rule import Counted
from .tasks import Workers
from .traits import Traits
from .triggers import Triggers


class Votes(NamedTuple):
    """Rules, best first, and what their votes are worth."""

    atoms: Ints
    kinds: Ints  # (uses,) see `Triggers`
    worths: Floats  # (uses,)
    discounts: Floats  # (kinds, places) by a vote's place among its kind's for one candidate; the last serves the rest
