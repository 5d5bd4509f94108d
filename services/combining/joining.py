"""One join: another table's columns beside the rows, and an account of every row that has no partner."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from scorewell.schemas.base import Join
from scorewell.services.combining.conditions import Filter, kept_rows
from scorewell.services.combining.keeping import with_gaps
from scorewell.services.combining.keys import Side, comparable, examples, range_of
from scorewell.services.combining.matching import NO_PARTNER, find_partners
from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.inputs.arrays import Indices, Mask
from scorewell.services.inputs.table import Origin, Table, how_all_were_read, is_row_index


@dataclass(frozen=True)
class Joined:
    """A join whose columns are known, before any row is read."""

    join: Join
    pointer: str
    right: Side
    left_on: list[str]
    # By its name in the result, each added column's name in its own table.
    added: dict[str, str]
    # Whether the key is meant to repeat on the left, as a query does for each of its items.
    key_repeats: bool = False

    @classmethod
    def of(cls, join: Join, pointer: str, left: Table, right: Table, title: str) -> "Joined":
        assert join.on is not None, "the defaults give every join a key"
        left_on = [left.find(name, f"{pointer}/on") for name in join.on]
        right_on = []
        for name in join.on:
            if (found := right.lookup(name, f"{pointer}/on")) is None:
                raise Invalid.at(f"{pointer}/on", f"There is no column {shown(name)} in {title}. {right.describe()}")
            right_on.append(found)
        if len(set(left_on)) < len(left_on) or len(set(right_on)) < len(right_on):
            raise Invalid.at(f"{pointer}/on", "A column is named twice.")
        prefix, taken = f"{join.as_}." if join.as_ else "", set(left.names)
        added = {prefix + name: name for name in right.names if name not in right_on}
        # Each file that pandas wrote has an index, which nobody means to join.
        added = {name: own for name, own in added.items() if not (name in taken and is_row_index(name))}
        if shared := [name for name in added if name in taken]:
            raise Invalid.at(
                f"{pointer}/as",
                f"Both tables have the columns {listed(shared)}. Tell those of {title} apart with as: "
                f'"new" would give {shown("new." + added[shared[0]])}. If a column is part of the key, name it in on.',
            )
        return cls(join, pointer, Side(title, right, right_on), left_on, added)

    @property
    def keeps_all(self) -> bool:
        return self.join.unmatched == "keep"

    def own_filters(self, filters: Sequence[Filter]) -> list[Filter]:
        return [replace(each, column=self.added[each.column]) for each in filters if each.column in self.added]

    def key_filters(self, filters: Sequence[Filter]) -> list[Filter]:
        names = dict(zip(self.left_on, self.right.on, strict=True))
        return [replace(each, column=names[each.column]) for each in filters if each.column in names]


@dataclass(frozen=True)
class Outcome:
    table: Table
    # The left rows that were left out for want of a partner.
    skipped: Table


def join_tables(table: Table, joined: Joined, filters: Sequence[Filter]) -> Outcome:
    """`table` holds only rows that meet the filters on its own columns."""
    left = Side("the request's table", table, joined.left_on)
    # A right row without a partner has no value in a left column, so a condition on one leaves it out.
    counts_right = not any(each.column in table.names and each.column not in left.on for each in filters)
    with ExitStack() as memory:
        matches = _Matches(left, joined, filters, memory, counts_right=counts_right or joined.keeps_all)
        remarks = matches.remarks()
        kept, added, skipped = matches.all_rows() if joined.keeps_all else matches.matched_rows()
    counts = {"n_matched": matches.n_matched, "n_only_left": matches.n_only_left, "n_only_right": matches.n_only_right}
    result = _side_by_side(kept, added, joined)
    result.remarks = [*table.remarks, *joined.right.table.remarks, *remarks]
    result.joins = [*table.joins, counts]
    return Outcome(result, skipped)


def _divided(table: Table, is_matched: pl.Series, is_alone: pl.Series) -> tuple[Table, Table]:
    """Slices by period ask both tables for the same column in turn, and it is read only once."""
    alone, last_read = table.where(is_alone), pl.DataFrame()

    def read(names: list[str]) -> pl.DataFrame:
        nonlocal last_read
        frame = table.select(names)
        last_read = frame.filter(is_alone)
        return frame

    def select_alone(names: list[str]) -> pl.DataFrame:
        return last_read if last_read.columns == names else alone.select(names)

    matched = table if is_matched.all() else replace(table, select=read).where(is_matched)
    return matched, replace(alone, select=select_alone)


class _Matches:
    def __init__(
        self, left: Side, joined: Joined, filters: Sequence[Filter], memory: ExitStack, *, counts_right: bool
    ) -> None:
        self._left, self._joined, self._counts_right = left, joined, counts_right
        self._left_keys, right = left.keys(memory), joined.right
        if not counts_right:
            narrowed = right.table.within(range_of(self._left_keys, right.on))
            # Without any row, keys of the wrong type would pass for labels that have yet to come.
            right = replace(right, table=narrowed) if narrowed.n_rows else right
        self._left_keys, all_keys = comparable(left, self._left_keys, right, right.keys(memory), f"{joined.pointer}/on")

        own_filters = joined.own_filters(filters)
        self.right, self._right_keys, unwanted_keys = right, all_keys, all_keys.clear()
        if right_filters := own_filters + (joined.key_filters(filters) if counts_right else []):
            is_wanted = kept_rows(right.table, right_filters)
            self.right = replace(right, table=right.table.where(is_wanted))
            is_unwanted = ~is_wanted
            if own_filters and joined.join.unmatched == "skip":
                # A row whose label is still missing is no partner yet, which the share of labelled rows must show.
                is_unwanted &= _has_values(right.table, own_filters)
            self._right_keys, unwanted_keys = all_keys.filter(is_wanted), all_keys.filter(is_unwanted)

        self.partners, repeated = find_partners(self._left_keys, self._right_keys)
        self.is_only_left: Mask = self.partners == NO_PARTNER
        self.n_matched = len(self.partners) - int(np.count_nonzero(self.is_only_left))
        self._is_taken = np.zeros(self._right_keys.height, bool)
        self._is_taken[self.partners[~self.is_only_left]] = True
        self._refuse_repeats(repeated)
        if own_filters and not joined.keeps_all:
            # A row whose partner fails a condition is left out by that condition.
            alone = np.flatnonzero(self.is_only_left)
            self.is_only_left[alone] = find_partners(self._left_keys[alone], unwanted_keys).rows == NO_PARTNER
        self.n_only_left, self._n_taken = int(np.count_nonzero(self.is_only_left)), int(self._is_taken.sum())
        self.n_only_right = len(self._is_taken) - self._n_taken if counts_right else 0

    def matched_rows(self) -> tuple[Table, Table, Table]:
        """The left and the right side of the result, and the left rows that it lacks."""
        is_matched = self.partners != NO_PARTNER
        kept, skipped = _divided(self._left.table, pl.Series(is_matched), pl.Series(self.is_only_left))
        partners = self.partners if is_matched.all() else self.partners[is_matched]
        return kept, self.right.table.take(partners), skipped

    def all_rows(self) -> tuple[Table, Table, Table]:
        """As `matched_rows`, with gaps in place of a partner."""
        alone = np.flatnonzero(~self._is_taken)
        keys = pl.concat([self._left_keys, self._right_keys.filter(~self._is_taken)])
        return *with_gaps(self._left, self.right, self.partners, alone, keys), self._left.table.take(alone[:0])

    def _refuse_repeats(self, repeated: Indices) -> None:
        keys = self._right_keys[repeated].with_row_index("position")
        if not self._counts_right:
            keys = keys.join(keys.filter(self._is_taken[repeated]), on=self._right_keys.columns, how="semi").sort(
                "position"
            )
        if keys.is_empty():
            return
        positions, keys = keys.get_column("position"), keys.drop("position")
        is_first_key = pl.select(pl.all_horizontal(key == key.head(1) for key in keys)).to_series()
        rows = repeated[positions.filter(is_first_key).head(2).to_numpy()]
        first, second = (self.right.table.origin(self.right.on[0], int(row)) for row in rows)
        raise Invalid.at(
            f"{self._joined.pointer}/on",
            f"Keys repeat in {self.right.title}: {keys.n_unique():,} of them, in {keys.height:,} rows, such as "
            f"{examples(keys)}. The first stands in {first} and in {second}. A row can have only one partner, so "
            "remove the repeats, choose among them with where, or name more columns in on.",
        )

    def remarks(self) -> list[tuple[str, str]]:
        """Raises if there are rows without a partner that the request does not allow."""
        remarks, join = [], self._joined.join
        if (self.n_only_left or self.n_only_right) and not self._joined.keeps_all:
            sides = [
                _without_partner(self._left.title, self._left_keys, self.is_only_left, self.n_only_left),
                _without_partner(self.right.title, self._right_keys, ~self._is_taken, self.n_only_right),
            ]
            account = f"{'; '.join(filter(None, sides))}. Rows that matched: {self.n_matched:,}."
            if not self.n_matched:
                advice = "Either the partners have yet to come, or on names the wrong columns."
                raise Invalid.at(self._joined.pointer, f"No row has a partner: {account} {advice}")
            if join.unmatched != "skip":
                advice = "To leave the others out, set unmatched to skip. To keep them with gaps, set it to keep."
                raise Invalid.at(self._joined.pointer, f"Some rows have no partner: {account} {advice}")
            remarks.append(("unmatched_rows", f"Rows without a partner were skipped: {account}"))
        if self.n_matched > self._n_taken and not self._joined.key_repeats:
            n_uses = np.bincount(self.partners[self.partners != NO_PARTNER], minlength=len(self._is_taken))
            shared = self._right_keys.filter(n_uses > 1)
            message = (
                f"Keys repeat in {self._left.title}: {shared.height:,} of them, in {n_uses[n_uses > 1].sum():,} rows, "
                f"such as {examples(shared)}. Each of those rows counts, with the same partner in {self.right.title}."
            )
            remarks.append(("repeated_keys", message))
        return remarks


def _has_values(table: Table, filters: Sequence[Filter]) -> pl.Series:
    columns = table.select(list(dict.fromkeys(each.column for each in filters)))
    return pl.select(pl.all_horizontal(column.is_not_null() for column in columns)).to_series()


def _without_partner(title: str, keys: pl.DataFrame, is_alone: Mask, n_alone: int) -> str:
    if not n_alone:
        return ""
    alone = keys.filter(is_alone)
    complete = alone.drop_nulls()
    details = [f"keys such as {examples(complete)}"] if complete.height else []
    if complete.height < n_alone:
        details.append(f"{n_alone - complete.height:,} with a missing key")
    return f"{n_alone:,} of {title} ({'; '.join(details)})"


def _side_by_side(left: Table, right: Table, joined: Joined) -> Table:
    added = joined.added

    def select(names: list[str]) -> pl.DataFrame:
        own, others = [name for name in names if name not in added], [name for name in names if name in added]
        columns = left.select(own).to_dict() if own else {}
        if others:
            columns |= zip(others, right.select([added[name] for name in others]), strict=True)
        return pl.DataFrame([columns[name].alias(name) for name in names])

    def origin(column: str, row: int) -> Origin:
        if column not in added:
            return left.origin(column, row)
        found = right.origin(added[column], row)
        return Origin(found.row, found.title or joined.right.title)

    text_columns = [name for name, own in added.items() if own in right.text_columns]
    reading = how_all_were_read([left, replace(right, text_columns=text_columns)])
    return Table([*left.names, *added], left.n_rows, select, origin=origin, **reading)
