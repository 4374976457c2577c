"""Pairs as a review page, as SSSOM and as OWL axioms."""

from collections.abc import Callable
from pathlib import Path

from ..errors import OptionError
from ..files import PathLike, check_target, replacing, user_path
from ..progress import counted, note
from ..reading.streams import stem_and_format, write_blocks
from .axioms import axioms
from .pairs import Pairs
from .sssom import SUGGESTED, SssomWriter

_PAIRS_ON_A_PAGE = 5_000


def writer_for(output: PathLike) -> Callable[[Pairs], tuple[str, str]] | None:
    """What gives the file's text, and says what that holds."""
    stem, suffix = stem_and_format(Path(output))
    return _sssom if f"{stem}{suffix}".endswith(".sssom.tsv") else {".html": _page, ".ttl": axioms}.get(suffix)


def save(pairs: Pairs, output: PathLike) -> None:
    output = user_path(output)
    if (writer := writer_for(output)) is None:
        raise OptionError(f"Cannot tell the format of {output}. End it in .html, .sssom.tsv or .ttl.")
    check_target(output, (*pairs.findings.usage.graph.files, *pairs.findings.decided.files))
    text, content = writer(pairs)
    with replacing(output) as scratch:
        write_blocks(scratch, [text.encode()])
    note(f"Wrote {content} to {output}.")


def _sssom(pairs: Pairs) -> tuple[str, str]:
    """The earlier file's rows, and then the suggestions. One that we made earlier is brought up to date in its row."""
    decided = pairs.findings.decided
    suggested = pairs.suggestions()
    names = (name for suggestion, _ in suggested for name in suggestion[:2])
    writer = SssomWriter(names, pairs.findings.usage.graph.relations, decided)
    earlier = writer.earlier_rows()
    ours = {
        row.claim.pair: row.cells for row in earlier if row.claim and row.cells["mapping_justification"] == SUGGESTED
    }
    new_lines = []
    for suggestion, score in suggested:
        cells = writer.cells(suggestion, score)
        if suggestion.pair in ours:
            ours[suggestion.pair] |= {column: text for column, text in cells.items() if text}
        else:
            new_lines.append(writer.line(cells))
    content = counted(len(suggested), "unreviewed suggestion")
    if decided.made:
        content += f" and {counted(len(decided.made), 'decision')}"
    return "".join([writer.heading(), *(writer.line(row.cells) for row in earlier), *new_lines]), content


def _page(pairs: Pairs) -> tuple[str, str]:
    from .page import review_page

    shown = len(pairs) if pairs.selection.is_cut else min(len(pairs), _PAIRS_ON_A_PAGE)
    content = counted(shown, "pair") if shown == len(pairs) else f"the best {shown:,} of {len(pairs):,} pairs"
    return review_page(pairs, shown), content
