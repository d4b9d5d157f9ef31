import numpy as np
import pytest

from pipeline import InputError
from pipeline.study.observations import read_columns
from tests.samples import write

NAMES = [["tau"], ["r"], ["phi"]]


@pytest.mark.parametrize(
    "text",
    [
        "tau,r,phi\n0.5,-2,1e-3\n1,3.25,4\n",
        'phi,note,tau,r\n1e-3,"a, b",0.5,-2\n4,,1,3.25',
        "\ufeffTau;R;PHI\r\n0,5;-2;1E-03\r\n1;3,25;4\r\n",
        "Orbit of 3 May;;\n;;\nτ;r;phi\n\n0,5;−2;0,001\n;;\n1;3,25;4\n",
        "# tau\tr\tphi\r 0.5 \t-2\t.001\r+1\t3.25\t4.\r",
        '"tau", "r", "phi",\n"0,5", "-2", "0,001",\n"1", "3,25", "4",\n',
        "Messung für März\ntau,r,phi,°C\n0.5,-2,1e-3,\n1,3.25,4,\n".encode("cp1252"),
        'tau,r,phi,note\n0.5,-2,1e-3,"two\nlines, 1 comma"\n1,3.25,4,\n',
    ],
)
def test_spreadsheets_give_the_same_numbers(tmp_path, text):
    values, _ = read_columns(write(tmp_path, "track.csv", text), NAMES)
    np.testing.assert_array_equal(values, [[0.5, -2, 1e-3], [1, 3.25, 4]])


def test_letter_case_tells_apart_names_that_differ_in_nothing_else(tmp_path):
    path = write(tmp_path, "track.csv", "R,r\n1,2\n")
    assert read_columns(path, [["r"], ["R"]])[0].tolist() == [[2, 1]]


def test_a_name_may_be_a_variant_form_of_its_letter(tmp_path):
    for header in "ϕφ":
        assert read_columns(write(tmp_path, "track.csv", f"{header}\n1\n"), [["ϕ"]])[0] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tau,r,phi\n1,2,3\n\n1,n/a,3\n", 'row 4, column "r": "n/a" is not a number'),
        ("tau,r,phi\n1,2\n", 'row 2, column "phi": the cell is empty'),
        ("tau,r,phi\n1,nan,3\n", 'row 2, column "r"'),
        ("tau,r,phi\n0,5,2,3\n", "row 2 has more cells than the header"),
        ("tau;r;phi\n0,5;1.234;3\n", "another decimal mark"),
        ('tau,r,phi\n1,"1,234",3\n', "may be a decimal or thousands"),
        ("tau,r,phi,r\n1,2,3,4\n", 'which column is "r"'),
        ("tau,radius,phi\n1,2,3\n", "missing: r"),
        ("tau,r,phi\n", "no rows"),
        ('tau,r,phi,note\n1,2,3,"open\n4,5,6,\n', "row 2: an open quotation mark"),
        ("tau,r,phi\n1,2,3\n".encode("utf-16"), "save the file as UTF-8"),
        ("tau,r,phi\n1,2°,3\n".encode("cp1252"), 'row 2, column "r"'),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=r"fit.observations: track.csv: ") as refusal:
        read_columns(write(tmp_path, "track.csv", text), NAMES)
    assert message in str(refusal.value)
