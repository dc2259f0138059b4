"""The saved file: it opens for good, and damage of any sort is refused.

The folder version1 has a monitor in the first format, an ordinary, an unusual and a broken batch, and what it said of
them. The folder version2 has the same in the second format. Never write a monitor again: users hold such files.
"""

import copy
import hashlib
import io
import json
import pickle
import warnings
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest

from ratiokit import Monitor
from ratiokit._monitor import archive

FOLDER = Path(__file__).with_name("version1")
FILES = {version: (FOLDER.with_name(f"version{version}") / "shop.monitor").read_bytes() for version in (1, 2)}
SAVED = FILES[1]
BATCHES = [rows for _, rows in pd.read_csv(FOLDER / "batches.csv", dtype={"parcel": str}).groupby("day")]


def members_of(data):
    with ZipFile(io.BytesIO(data)) as file:
        return {name: file.read(name) for name in file.namelist()}


MEMBERS = members_of(SAVED)
DOCUMENT = json.loads(MEMBERS["monitor.json"])


def zipped(members, compression=0):
    with ZipFile(out := io.BytesIO(), "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return out.getvalue()


def signed(changes, members=MEMBERS):
    """The file with other members, and checksums to match, as another program might write it."""
    members = sorted(each for each in (members | changes).items() if each[0] != "sha256.txt")
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members)
    return zipped(dict(members) | {"sha256.txt": sums})


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


@pytest.fixture
def load(tmp_path):
    def loaded(data):
        (tmp_path / "file").write_bytes(data)
        return Monitor.load(tmp_path / "file")

    return loaded


@pytest.mark.parametrize("version", FILES)
def test_a_file_gives_what_it_gave(load, version):
    """The distances move if a stored figure changes its meaning."""
    checks = list(map(load(FILES[version]).check, BATCHES))
    for found, expected in zip(
        checks, json.loads((FOLDER.with_name(f"version{version}") / "expected.json").read_text()), strict=True
    ):
        assert (list(found.problems), found.broken) == (expected["problems"], expected["broken"])
        assert found.distances == pytest.approx(expected["distances"], rel=1e-4)
        assert {key: found.scores[key] for key in expected["scores"]} == pytest.approx(expected["scores"])
    low, high = checks[0].scores["interval"]
    assert 0 < low < checks[0].scores["reference"] < high <= 1


def numbers_in(members):
    return np.concatenate(
        [np.load(io.BytesIO(data)).ravel() for name, data in members.items() if name.endswith(".npy")]
    )


def test_saving_a_file_of_version_1_drops_its_rows_and_keeps_its_verdicts(load, tmp_path):
    (old := load(SAVED)).save(tmp_path / "new")
    new, members = Monitor.load(tmp_path / "new"), members_of((tmp_path / "new").read_bytes())
    assert json.loads(members["monitor.json"])["version"] == 2
    (weights,) = (
        np.load(io.BytesIO(MEMBERS[each["values"]])) for each in DOCUMENT["model"]["sample"] if each["name"] == "weight"
    )
    assert np.isin(weights, numbers_in(members)).mean() < 0.03
    for before, after in ((old.check(each), new.check(each)) for each in BATCHES):
        assert (list(after.problems), after.broken) == (list(before.problems), before.broken)
        assert after.scores["estimate"] == pytest.approx(before.scores["estimate"], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("n_people", [40, 200])
def test_no_person_s_address_pay_or_remark_is_stored(tmp_path, n_people):
    rng = np.random.default_rng(0)
    who, pay = np.arange(600) % n_people, rng.lognormal(10, 0.5, 600).round(2)
    rows = pd.DataFrame({"day": np.arange(600) // 20, "email": [f"p{each}@example.org" for each in who], "pay": pay})
    rows = rows.assign(note=["Quillfeather cannot pay this month"] * 3 + ["none"] * 597, guess=pay / 7, y=pay / 7 + who)
    monitor = Monitor(rows, groups="day", response="y", prediction="guess")
    monitor.save(tmp_path / "file")
    members = members_of((tmp_path / "file").read_bytes())
    assert not [each for each in (b"example.org", b"Quillfeather") if each in members["monitor.json"]]
    assert not np.isin(rows[["pay", "guess", "y"]], numbers_in(members)).any()
    assert "example.org" not in repr(monitor.check(rows[:20].assign(email=rows.email[0])))


@pytest.mark.parametrize("groups", ["day", None])
def test_a_loaded_monitor_is_the_same_to_the_digit(shop, tmp_path, groups):
    monitor = Monitor(shop(range(20), rows=20), groups=groups, columns=["weight", "price", "region", "review"])
    monitor.save(first := tmp_path / "first")
    loaded, batch = Monitor.load(str(first)), shop([30], 1, rows=20)
    assert (loaded.check(batch).to_dict(), repr(loaded)) == (monitor.check(batch).to_dict(), repr(monitor))
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == first.read_bytes()


def test_the_size_does_not_grow_with_the_reference(tmp_path):
    def size(n):
        x = np.random.default_rng(0).normal(size=n)
        table = np.c_[x, x.round(3), x.round()]
        Monitor(table, groups=np.arange(n) // 30, response=2, prediction=0).save(tmp_path / "file")
        return sum(map(len, members_of((tmp_path / "file").read_bytes()).values()))

    assert size(60_000) < 1.1 * size(6000)


def test_no_sentence_identifier_or_rare_category_is_stored(shop, tmp_path):
    rows = shop(range(20), rows=20)
    rows.loc[:1, "region"] = "Atlantis"
    Monitor(rows, groups="day").save(tmp_path / "file")
    stored = b"".join(members_of((tmp_path / "file").read_bytes()).values())
    assert b"north" in stored
    assert not [each for each in ["Atlantis", "parcel", *rows.token] if each.encode() in stored]


def test_a_failed_save_leaves_the_old_file(load, tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monitor = load(SAVED)
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(ValueError, match="No space left"):
        monitor.save(tmp_path / "file")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [SAVED]


def test_what_is_not_plain_data_is_not_saved(tmp_path):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    with pytest.raises(ValueError, match="neither text nor a whole number"):
        Monitor(pd.DataFrame(rows, columns=[0.5, 1.5, 2.5])).save(tmp_path / "file")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "not a whole ZIP"),
        (lambda: pickle.dumps(DOCUMENT), "not a whole ZIP"),
        (lambda: zipped({"sheet.xml": "<a/>"}), "no readable monitor.json"),
        (lambda: zipped({"monitor.json": "[" * 100_000}), "no readable monitor.json"),
        (lambda: zipped({"monitor.json": '{"format": "ratiokit monitor", "version": 3}'}), "version 3.*Upgrade"),
        (lambda: zipped(MEMBERS | {"monitor.json": json.dumps(DOCUMENT | {"alpha": 0.5})}), "checksum"),
        (lambda: zipped(MEMBERS | {"0.npy": MEMBERS["1.npy"], "1.npy": MEMBERS["20.npy"]}), "checksum"),
        (lambda: zipped(dict(list(MEMBERS.items())[:-1])), "checksum"),
        (lambda: zipped(MEMBERS, ZIP_BZIP2), "compressed in another way"),
        (lambda: zipped(dict.fromkeys(map(str, range(10_001)), "")), "too many members"),
        (lambda: signed({"0.npy": npy(np.array([{}], object))}), "an array"),
        (lambda: signed({"0.npy": npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(9999999999999,), }")}), "array"),
    ],
)
def test_a_refusal_names_its_cause(load, make, message):
    with pytest.raises(ValueError, match=message):
        load(make())


def test_a_file_that_unpacks_past_the_limit_is_not_unpacked(load, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1_000_000)
    data = zipped(MEMBERS | {"more": bytes(1_000_000)}, ZIP_DEFLATED)
    monkeypatch.setattr(ZipFile, "open", None)
    with pytest.raises(ValueError, match=r"unpacks to .* the limit is 1,000,000"):
        load(data)
    with pytest.raises(ValueError, match="the limit of a monitor"):
        load(bytes(1_000_001))


def test_a_path_that_is_no_file_is_refused(tmp_path):
    for path, message in ((tmp_path, "is not a file"), (tmp_path / "none", "does not exist")):
        with pytest.raises(ValueError, match=message):
            Monitor.load(path)


def test_a_file_that_was_zipped_again_opens(load):
    assert repr(load(zipped(dict(reversed(MEMBERS.items()))))) == repr(load(SAVED))


DAMAGES = {
    "a flipped bit": lambda data, at, rng: data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :],
    "cut short": lambda data, at, rng: data[:at],
    "no start": lambda data, at, rng: data[at + 1 :],
    "a hole": lambda data, at, rng: data[:at] + data[at + rng.integers(1, 600) :],
    "zeros": lambda data, at, rng: data[:at] + bytes(size := int(rng.integers(1, 600))) + data[at + size :],
    "huge numbers": lambda data, at, rng: data[:at] + b"\xff" * 4 + data[at + 4 :],
    "noise": lambda data, at, rng: data[:at] + rng.bytes(rng.integers(1, 50)) + data[at:],
    "a repeat": lambda data, at, rng: data[: at + rng.integers(1, 600)] + data[at:],
    "line ends": lambda data, at, rng: data[:at] + data[at:].replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("saved", FILES.values(), ids=FILES)
def test_a_damaged_file_is_refused_or_else_is_whole(load, damage, saved):
    rng, directory, refusals = np.random.default_rng(0), saved.index(b"PK\1\2"), []
    for start in (0, directory) * 10:  # the archive's directory is small, and its damage the most varied
        data = DAMAGES[damage](saved, rng.integers(start, len(saved)), rng)
        try:
            load(data)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert members_of(data) == members_of(saved)
    assert len(refusals) >= 10
    assert all("is damaged" in each or "unpacks to" in each for each in refusals)


def places(node):
    """Each container in a document, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def edited_document(members, rng):
    document = json.loads(members["monitor.json"])
    every = list(places(document))
    (node, key), (other, at) = (every[each] for each in rng.integers(len(every), size=2))
    junk = [None, True, -1, 0, 1, 10**30, 0.5, np.nan, "", "text", "number", "3.npy", [], {}, copy.deepcopy(other[at])]
    node[key] = junk[rng.integers(len(junk))]
    if rng.random() < 0.2:
        del node[key]
    return {"monitor.json": json.dumps(document).encode()}


def edited_array(members, rng):
    name = rng.choice([each for each in members if each.endswith(".npy") and len(members[each]) > 128])
    array = np.load(io.BytesIO(members[name]))
    junk = rng.choice([np.nan, np.inf, -1, 0, 0.5, 1, 1e15, 1e300])
    forms = [array[1:], array[::-1], array[None], array.astype("f4"), np.full_like(array, junk)]
    return {name: npy([*forms, np.where(rng.random(array.shape) < 0.2, junk, array)][rng.integers(6)])}


@pytest.mark.parametrize("edit", [edited_document, edited_array])
@pytest.mark.parametrize("version", FILES)
def test_an_edited_file_with_true_checksums_is_refused_or_else_works(load, edit, version):
    rng, refusals, members = np.random.default_rng(0), [], members_of(FILES[version])
    for _ in range(30 * version):
        try:
            monitor = load(signed(edit(members, rng), members))
        except ValueError as error:
            refusals.append(str(error))
            continue
        with warnings.catch_warnings(action="ignore"):
            assert "failed" in repr(monitor.check(BATCHES[2].drop(columns="chance")))
    assert 10 <= len(refusals) < 30 * version
    assert all("is damaged" in each or "Upgrade" in each for each in refusals)
