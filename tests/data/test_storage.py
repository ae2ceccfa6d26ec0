from dataclasses import fields, replace

import numpy as np
import pytest

from regpipe.data import arrays, storage
from regpipe.data.storage import read_table, write_table
from regpipe.language.coercion import as_texts, from_texts
from regpipe.language.kinds import Derivation
from regpipe.language.vectors import RowIdentity, Table, Vector

NUMBERS = Vector("number", np.array([0.1, np.nan, np.inf]))
FACTOR = Vector("factor", np.array([2, -1, 0], np.int32), ("low", "unused", "high"))


@pytest.fixture
def digest(tmp_path):
    return lambda vector, **others: write_table(Table({**others, "x": vector}, len(vector)), tmp_path / "t")["x"].digest


@pytest.mark.parametrize("piece_rows", [2, 1 << 20])
def test_a_table_comes_back_whole(tmp_path, monkeypatch, piece_rows):
    monkeypatch.setattr(storage, "_PIECE_ROWS", piece_rows)
    columns = {
        "a b": replace(NUMBERS, label="Å", value_labels={0.1: "tenth"}, fault="no", single_precision=True),
        "std": replace(NUMBERS, derivation=Derivation("standardize", "a", 1.5, 2.0)),
        "factor": FACTOR,
        "text": from_texts(["é", None, ""]),
        "day": Vector("date", np.array([1.0, np.nan, -3])),
    }
    write_table(Table(columns, 3, "text", True, RowIdentity("origin", np.array([5, 3, 9]))), tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert (list(table.columns), table.n_rows, table.id, table.restricted) == (list(columns), 3, "text", True)
    assert (table.identity.origin, table.identity.positions.tolist()) == ("origin", [5, 3, 9])
    for name, vector in columns.items():
        for field in fields(Vector):
            np.testing.assert_equal(getattr(table.columns[name], field.name), getattr(vector, field.name))


def test_a_table_without_rows(tmp_path):
    write_table(Table({"x": Vector("number", np.empty(0)), "g": from_texts([])}, 0), tmp_path / "t")
    assert [len(vector) for vector in read_table(tmp_path / "t").columns.values()] == [0, 0]


def test_many_levels_stay_in_arrow(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_EAGER_LEVELS", 2)
    first = write_table(Table({"id": from_texts("abcde")}, 5), tmp_path / "first")
    table = read_table(tmp_path / "first")
    ids = table.columns["id"]
    assert isinstance(ids.levels, arrays.ArrowLevels)
    assert (as_texts(ids), ids.levels[np.int32(3)], ids.levels[-1]) == (list("abcde"), "d", "e")
    assert write_table(table, tmp_path / "second") == first


def test_a_digest_ignores_what_cannot_change_a_result(digest):
    assert digest(NUMBERS) == digest(replace(NUMBERS, label="Label"), other=FACTOR)
    assert digest(NUMBERS) == digest(replace(NUMBERS, values=np.array([0.1, -np.nan, np.inf])))
    assert digest(replace(FACTOR, kind="text")) == digest(from_texts(["high", None, "low"]))


def test_a_digest_follows_all_that_can(digest):
    vectors = [
        NUMBERS,
        replace(NUMBERS, values=np.array([np.nextafter(0.1, 1), np.nan, np.inf])),
        replace(NUMBERS, kind="date"),
        replace(NUMBERS, value_labels={0.1: "tenth"}),
        replace(NUMBERS, fault="no"),
        FACTOR,
        replace(FACTOR, kind="text"),
        replace(FACTOR, levels=("lowu", "nused", "high")),
        replace(FACTOR, values=np.array([0, -1, 2], np.int32), levels=("high", "unused", "low")),
    ]
    assert len({digest(vector) for vector in vectors}) == len(vectors)
