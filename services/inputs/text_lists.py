"""Lists that were saved as text: "[0.9, 0.1]" and "['a', 'b']" from pandas, or "a;b" with a separator."""

import re
from dataclasses import replace

import polars as pl

from scorewell.services.checkpoints import reserve
from scorewell.services.inputs.arrays import Array
from scorewell.services.inputs.columns import Room, column_array

# numpy prints its own numbers in a list as np.float64(0.9), and PyTorch a row as tensor([1, 0]).
_WRAPPED = r"(?:np\.\w+|array|tensor)\(([^()]*?)(?:, (?:dtype|device)=[^()]*)?\)"
_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|nan|inf)"
_BOOLEAN = "(?i:true|false)"
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Python and numpy write lists and tuples, Python and PostgreSQL sets, and R vectors.
_BRACKETS = (r"\[", r"\]"), (r"c?\(", r"\)"), (r"\{", r"\}")
_BYTES_PER_ITEM = 32
_OPENINGS = ("[", "(", "{", "c(", "array(", "tensor(")
_EMPTY = r"^(?:set|character)\(0?\)$"
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")


def may_be_list(cell: str) -> bool:
    return cell.startswith(_OPENINGS) or re.match(_EMPTY, cell) is not None


def _all_hold(cells: pl.Series, item: str) -> bool:
    items = rf"\s*(?:{item}(?:[\s,]+{item})*,?)?\s*"
    whole = "|".join(opening + items + closing for opening, closing in _BRACKETS)
    return bool(cells.str.contains(f"^(?:{whole})$").all())


def _unquoted(item: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)

    # JSON writes a character beyond 16 bits as two halves.
    return _ESCAPE.sub(character, item[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bracketed_lists(cells: pl.Series) -> pl.Series | None:
    """The cells as a column of lists, or None unless every one of them is a list."""
    cells = cells.str.replace_all(_WRAPPED, "$1").str.replace(_EMPTY, "[]")
    if _all_hold(cells, _NUMBER):
        has_fractions = cells.str.contains("[.eEn]|[0-9]{19}").any()
        return cells.str.extract_all(_NUMBER).cast(pl.List(pl.Float64 if has_fractions else pl.Int64))
    if _all_hold(cells, _BOOLEAN):
        return cells.str.to_lowercase().str.extract_all(_BOOLEAN).list.eval(pl.element() == "true")
    if _all_hold(cells, _QUOTED):
        quoted = cells.str.extract_all(_QUOTED)
        names = {item: _unquoted(item) for item in quoted.explode().drop_nulls().unique()}
        return quoted.list.eval(pl.element().replace(names))
    # Without quotes only a comma shows a list, since [UNK] may be a label. The bands [0, 5) and (0, 5] are labels too.
    if cells.str.contains(r"^(?:\[[^\[\]'\"]*\]|\{[^{}:'\"]*\})$").all() and cells.str.contains(",").any():
        return _separated_lists(cells.str.strip_chars("[]{}"), ",")
    return None


def _separated_lists(cells: pl.Series, separator: str) -> pl.Series:
    pieces = cells.str.split(separator).list.eval(pl.element().str.strip_chars())
    return pieces.list.eval(pl.element().filter(pl.element() != ""))


def as_list_cells(series: pl.Series) -> pl.Series:
    """With a separator, an empty cell is a list without labels, not a missing value."""
    is_empty = series.null_count() == len(series)
    if series.null_count() and series.dtype.is_float() and (series % 1 == 0).all():
        # pandas writes whole numbers as 1.0 once one of them is missing.
        series = series.cast(pl.Int64, strict=False)
    could_be_names = is_empty or series.dtype.is_integer() or series.dtype in (pl.String, pl.Categorical)
    return series.cast(pl.String).fill_null("") if series.null_count() and could_be_names else series


def unpacked(array: Array, separator: str | None, room: Room) -> Array:
    """A vector of text as the matrix that its cells spell, or as it is if they are no lists."""
    if array.is_matrix:
        return array
    cells = pl.Series(array.dictionary, dtype=pl.String)
    # At least one of these stands between any two items.
    n_items = max(int(cells.str.count_matches(mark, literal=True).sum()) for mark in (",", " ", separator or ","))
    reserve(_BYTES_PER_ITEM * (n_items + len(cells)))
    lists = _bracketed_lists(cells) if may_be_list(cells[0]) else None
    if lists is None and separator is None:
        return array
    spelt = _separated_lists(cells, separator or "") if lists is None else lists
    reserve(_BYTES_PER_ITEM * int(spelt.list.len().to_numpy()[array.values].sum()) // 2)
    matrix = column_array(spelt.gather(array.values), array.place, room)
    return _with_numbers_as_numbers(matrix) if lists is None else matrix


def _with_numbers_as_numbers(lists: Array) -> Array:
    """The pieces of 2;10 are the classes 2 and 10, which sort otherwise than the words "2" and "10"."""
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in lists.names):
        return lists
    numbers = [int(name) for name in lists.names]
    order = sorted(range(len(numbers)), key=numbers.__getitem__)
    return replace(lists, values=lists.values[:, order], names=sorted(numbers))
