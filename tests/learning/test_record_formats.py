import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from learning.records import (
    FORMATS,
    BadRow,
    ExpertAnswer,
    FileError,
    Reading,
    Record,
    json_rows,
    limits,
    read_records,
    write_records,
)
from learning.records.writers import encode_zip
from tests.learning.files import RECORDS, ROWS, as_array, as_lines, as_table, read, save

SAVED = {
    "plain": lambda text: text.encode(),
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "as UTF-16": lambda text: text.encode("utf-16"),
    "as big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with blank lines around": lambda text: f"\n{text}\n \n\n".encode(),
    "with no last line end": lambda text: text.rstrip().encode(),
    "gzipped": lambda text: gzip.compress(text.encode("utf-16")),
}
LAYOUTS = {
    "lines": as_lines,
    "array": as_array,
    "minified": json.dumps,
    "wrapped": lambda rows: json.dumps({"version": 1, "data": rows}),
    "wrapped, one a line": lambda rows: '{"data": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]}",
    "by id": lambda rows: json.dumps({row["id"]: row for row in rows}),
    "by column": lambda rows: json.dumps(
        {name: dict(enumerate(row[name] for row in rows)) for name in rows[0]}
    ),
    "pretty objects": lambda rows: "\n".join(json.dumps(row, indent=4) for row in rows),
    "csv": as_table,
    "tsv": lambda rows: as_table(rows, "\t"),
    "semicolons": lambda rows: as_table(rows, ";"),
}
QUICK = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_however_a_file_is_saved_it_gives_the_same_records(tmp_path, layout):
    for way, encode in SAVED.items():
        assert read(tmp_path, encode(LAYOUTS[layout](ROWS))) == RECORDS, way


@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"Week 3, checked by hand,,,\n,,,\n{text},,,\n",
        lambda text: f"sep=,\n{text}",
        lambda text: text.replace("id,problem,steps,label", " ID ,Problem,STEPS,Label,,"),
        lambda text: text.replace(",-1\n", ",-1.0\n").replace(",0\n", ",0.00\n"),
        lambda text: text.replace(",-1\n", ",−1\n"),
        lambda text: as_table(ROWS[:1]) + "\ufeff" + as_table(ROWS[1:]),
    ],
)
def test_a_spreadsheets_habits_change_nothing(tmp_path, change):
    assert read(tmp_path, change(as_table(ROWS))) == RECORDS


@pytest.mark.parametrize(
    "cell", ["['One.', \"It's 2.\"]", "['One.'\n \"It's 2.\"]", "One.\nIt's 2.", "One.\n---\nIt's 2."]
)
def test_steps_in_one_cell_may_come_from_pandas_numpy_or_a_keyboard(tmp_path, cell):
    [record] = read(tmp_path, as_table([{"problem": "p", "steps": cell, "label": 1}]))
    assert (record.steps, record.label) == (("One.", "It's 2."), 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no rows"),
        ("[]", "holds no rows"),
        ("problem,steps\nCafé,a\n".encode("cp1252"), "Save it as UTF-8"),
        (b"PK\x03\x04....", "Excel workbook"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (gzip.compress(as_lines(ROWS).encode(), mtime=0)[:-12], "damaged or cut short"),
        ("```json\n" + as_array(ROWS) + "```", "code fence"),
        (as_array(ROWS).rstrip("]\n"), "cut short after row 2"),
        (as_array(ROWS)[:-30], "Row 2: this is not valid JSON"),
        ('{"problem": "\\sqrt{2}"}\n', "Row 1: .*backslash twice"),
        ("problem,steps\nAdd 1, 2 and 3,6\n", "Row 2: it has 3 cells and the header has 2"),
        ('problem,steps\np,"never closed\nq,s\n', "Row 2: this is not valid CSV"),
        ('problem,steps\np,"[""One."", ""Tw"\n', "Row 2: .*cut it short"),
        ("problem,label,label\np,1,2\n", "2 columns are named “label”"),
        ("[" * 100_000, "nested hundreds of levels"),
        ('{"problem": ' + "[" * 100_000 + "}\n", "Row 1: it is nested hundreds of levels"),
        ('{"problem": ' + "9" * 5_000 + "}\n", "thousands of digits"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, content, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, content)


def test_a_broken_line_costs_only_itself_and_keeps_its_line_number(tmp_path):
    first, second = as_lines(ROWS).splitlines()
    items = list(Reading(save(tmp_path, f'{{"problem": "cut\n\n{first}\n[1]\n{second}\n')))
    assert [item.row if isinstance(item, BadRow) else item for item in items] == [
        1,
        RECORDS[0],
        4,
        RECORDS[1],
    ]
    assert items[0].content == '{"problem": "cut'


def test_an_array_reads_the_same_wherever_its_buffers_end(tmp_path, monkeypatch):
    rows = [row | {"other": [True, None, -1.5e-3, "π\\"]} for row in ROWS]
    for size in range(1, 60):
        monkeypatch.setattr(json_rows, "_CHUNK", size)
        assert read(tmp_path, json.dumps(rows, indent=1)) == RECORDS


def test_a_nul_and_a_lone_surrogate_are_replaced_and_reported_but_a_typed_escape_stays(tmp_path):
    reading = Reading(save(tmp_path, r'{"problem": "a\u0000b", "steps": ["c\ud83dd", "\\u0000"]}'))
    [record] = reading
    assert (record.problem, record.steps) == ("a\ufffdb", ("c\ufffdd", r"\u0000"))
    assert reading.warnings == ["Row 1: a NUL or a lone surrogate was replaced by \ufffd."]
    assert read(tmp_path, b"problem\na\x00b\xed\xa0\xbd\n")[0].problem == "a\ufffdb\ufffd"


@pytest.mark.parametrize("command", [r"\frac", r"\times", r"\boxed", r"\right", r"\neq", r"\theta"])
def test_a_command_that_lost_its_backslash_is_reported_with_its_row_and_kept(tmp_path, command):
    line = f'{{"problem": "p", "steps": ["1 {command}{{2}}"]}}'
    reading = Reading(save(tmp_path, as_lines(ROWS) + line))
    assert list(reading)[2].steps == tuple(json.loads(line)["steps"])
    [warning] = reading.warnings
    assert warning.startswith("Row 3:") and command in warning


def test_honest_tabs_and_line_breaks_get_no_warning(tmp_path):
    reading = Reading(save(tmp_path, [{"problem": "x\tand y\nequals 2", "steps": ["a\n\textra\r\nb"]}]))
    assert [record.steps for record in reading] == [("a\n\textra\nb",)]
    assert not reading.warnings


def test_a_trace_of_half_a_million_characters_is_read_whole(tmp_path):
    row = {"problem": "p", "response": "<think>" + "Hmm, so x = 1. " * 34_000 + "</think>1"}
    for layout in (as_lines, as_array, as_table):
        assert read(tmp_path, layout([row]))[0].response == row["response"]


@pytest.mark.parametrize(
    ("limit", "content", "cause"),
    [
        ("ROWS", as_lines(ROWS * 60), "more than 100 rows"),
        ("ROW_LENGTH", as_lines([{"problem": "p" * 200}]), "Line 1 is longer than 100"),
        ("ROW_LENGTH", as_array([{"problem": "p" * 2**20}]), "Row 1 is longer than 100"),
        ("BLANK_LINES", as_lines(ROWS) + "\n" * 101, "more than 100 blank lines"),
        ("FILE_BYTES", as_lines(ROWS), "Import it in parts"),
        ("STEPS", [{"problem": "p", "steps": ["s"] * 101}], "101 steps"),
        ("SOLUTION_LENGTH", [{"problem": "p", "steps": ["s" * 60] * 2}], "120 characters"),
        ("SOLUTIONS_IN_ROW", [{"problem": "p", "responses": ["s"] * 101}], "101 responses"),
        ("COLUMNS", [{"problem": "p"} | dict.fromkeys(map(str, range(100)))], "101 fields"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_limit_is_refused_by_name(tmp_path, monkeypatch, limit, content, cause):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(FileError, match=cause):
        read(tmp_path, content)


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COMPRESSION_GRACE_BYTES", 2**20)
    with pytest.raises(FileError, match="500 times its size"):
        read(tmp_path, gzip.compress(b'{"problem": "' + b"0" * 2**23))
    repeated = pa.array(["0" * 2**15] * 200)
    for problems in (["0" * 2**23], repeated, repeated.dictionary_encode()):
        pq.write_table(pa.table({"problem": problems}), tmp_path / "packed", compression="zstd")
        with pytest.raises(FileError, match="500 times its size"):
            list(read_records(tmp_path / "packed"))


@pytest.mark.parametrize("format", ["json", "jsonl", "csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, format):
    path = tmp_path / f"large.{format}"
    write_records(path, (Record(problem=f"p{n}", steps=("s" * 8_000,)) for n in range(2_000)))
    tracemalloc.start()
    count = sum(1 for _ in read_records(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2_000 and peak < path.stat().st_size / 3


TEXT = st.text(st.sampled_from("ab 0\"',;\t\n=+-@\\[]{}π\u2028\x0c😀"), max_size=12)
NAME = TEXT.map(str.strip)


@st.composite
def records(draw):
    steps = draw(st.lists(TEXT.filter(str.strip), min_size=1, max_size=3))
    return Record(
        id=draw(NAME),
        problem=draw(TEXT.filter(lambda text: text.strip() and not text.strip().startswith("["))),
        steps=tuple(steps),
        label=draw(st.none() | st.integers(-1, len(steps) - 1)),
        explanation=draw(TEXT),
        generator=draw(NAME),
        final_answer_correct=draw(st.none() | st.booleans()),
        reference_answer=draw(NAME),
        split=draw(st.sampled_from([None, "train", "bench"])),
        annotations=tuple(
            draw(st.lists(st.builds(ExpertAnswer, NAME, st.integers(-1, 3), TEXT), max_size=2))
        ),
    )


@pytest.mark.parametrize("format", [*FORMATS, "jsonl.gz"])
@QUICK
@given(written=st.lists(records(), min_size=1, max_size=3))
def test_what_is_written_reads_back_the_same(tmp_path, format, written):
    write_records(tmp_path / f"out.{format}", written)
    assert list(read_records(tmp_path / f"out.{format}")) == written


@QUICK
@given(
    layout=st.sampled_from(list(LAYOUTS)),
    place=st.integers(0, 200),
    cut=st.integers(0, 5),
    junk=st.binary(max_size=3),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, layout, place, cut, junk):
    whole = LAYOUTS[layout](ROWS).encode()
    try:
        items = list(Reading(save(tmp_path, whole[:place] + junk + whole[place + cut :])))
    except FileError as error:
        assert str(error)
    else:
        assert items


def test_a_long_awkward_step_and_the_answer_007_survive_csv(tmp_path):
    record = Record(problem="p", steps=('a, "b"\nc' + "x" * 200_000,), label=0, reference_answer="007")
    write_records(tmp_path / "out.csv", [record])
    assert list(read_records(tmp_path / "out.csv")) == [record]


def test_a_spreadsheet_shows_a_formula_as_text_and_a_negative_number_as_a_number(tmp_path):
    record = Record(problem="@SUM(A1)", steps=("s",), label=-1, explanation="=1+1", reference_answer="-3")
    write_records(tmp_path / "out.csv", [record])
    [row] = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    shown = [row[name] for name in ("problem", "explanation", "label", "reference_answer")]
    assert shown == ["'@SUM(A1)", "'=1+1", "-1", "-3"]


def test_a_streamed_zip_opens_and_holds_no_time():
    def pack():
        return b"".join(encode_zip([("v1/a.txt", [b"one ", b"two"])]))

    archive = zipfile.ZipFile(io.BytesIO(pack()))
    assert archive.read("v1/a.txt") == b"one two"
    assert archive.getinfo("v1/a.txt").date_time[0] == 1980


def test_a_saved_dataset_keeps_its_held_out_split_and_other_splits_become_subsets(tmp_path):
    from datasets import Dataset, DatasetDict

    parts = {name: Dataset.from_list(ROWS[:1]) for name in ("train", "test", "olympiad")}
    DatasetDict(parts).save_to_disk(tmp_path / "saved")
    found = [(record.split, record.subset, record.steps) for record in read_records(tmp_path / "saved")]
    steps = RECORDS[0].steps
    assert found == [(None, "", steps), ("bench", "", steps), (None, "olympiad", steps)]


def test_a_folder_of_files_is_streamed_and_an_empty_one_is_named(tmp_path):
    with pytest.raises(FileError, match="Cannot read the dataset"):
        list(read_records(tmp_path))
    (tmp_path / "train.jsonl").write_text(as_lines(ROWS))
    assert list(read_records(tmp_path)) == RECORDS
