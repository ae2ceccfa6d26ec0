"""Files that real R saves, with the classes and attributes that no Python writer makes."""

import subprocess

import pytest

from tests.data.readers.helpers import contents, read, said

SCRIPT = r"""
d <- data.frame(
  n = 1:3, x = c(0.1, NA, -2), flag = c(TRUE, NA, FALSE), word = c("Z\u00fcrich", NA, "a \"b\", c"),
  size = factor(c("small", NA, "large"), c("small", "large"), ordered = TRUE),
  day = as.Date(c("1959-03-04", NA, "2020-02-29"))
)
saveRDS(d, "a.rds"); saveRDS(d, "old.rds", version = 2); saveRDS(d, "xz.rds", compress = "xz")
saveRDS(d, "ascii.rds", ascii = TRUE); saveRDS(dplyr::group_by(d, n), "grouped.rds")
fit <- lm(mpg ~ wt, mtcars); f <- function(x) x + 1
save(fit, f, d, file = "a.RData", compress = "bzip2")
write.csv(d, "a.csv", row.names = FALSE, fileEncoding = "UTF-8")
write.csv2(d, "german.csv", row.names = FALSE, fileEncoding = "latin1")
data.table::fwrite(d, "a.tsv.gz", sep = "\t")

special <- data.frame(row.names = c("a", "b"))
special$local <- as.POSIXct(c("2020-03-04", "2020-07-01"), tz = "America/New_York")
special$moment <- as.POSIXct(c("2020-03-04 10:30:15", NA), tz = "Asia/Tokyo")
special$scaled <- scale(c(1, 3), scale = FALSE)
special$kept <- I(c(1.5, 2))
special$latin <- iconv(c("caf\u00e9", "b"), "UTF-8", "latin1")
special$deferred <- as.character(c(10L, 20L))
special$coded <- haven::labelled_spss(c(1, 99), c(Yes = 1, Refused = 99), na_values = 99, label = "Agrees")
saveRDS(special, "special.rds")

labelled <- data.frame(day = d$day, region = haven::labelled(c(2, 1, NA), c(South = 1, North = 2), label = "Region"))
haven::write_dta(labelled, "a.dta"); haven::write_dta(labelled, "old.dta", version = 10)
haven::write_sav(labelled, "a.sav"); haven::write_sav(labelled, "a.zsav", compress = "zsav")
haven::write_xpt(labelled, "a.xpt")
"""
DAYS = ["1959-03-04", None, "2020-02-29"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("from_r")
    (folder / "save.R").write_text('invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))' + SCRIPT)
    subprocess.run(["Rscript", "save.R"], cwd=folder, check=True)
    return lambda name, **options: read((folder / name).read_bytes(), name, **options)


@pytest.mark.parametrize(
    "name", ["a.rds", "old.rds", "xz.rds", "ascii.rds", "grouped.rds", "a.RData", "a.csv", "german.csv", "a.tsv.gz"]
)
def test_a_data_frame_comes_through(saved, name):
    assert contents(saved(name)) == {
        "n": [1, 2, 3],
        "x": [0.1, None, -2],
        "flag": [True, None, False],
        "word": ["Zürich", None, 'a "b", c'],
        "size": ["small", None, "large"],
        "day": DAYS,
    }


def test_classes_and_attributes(saved):
    assert "row names are left out" in said(saved("special.rds"))
    reading = saved("special.rds", types={"rownames": "text"})
    assert contents(reading) == {
        "rownames": ["a", "b"],
        "local": ["2020-03-04", "2020-07-01"],
        "moment": ["2020-03-04 10:30:15", None],
        "scaled": [-1, 1],
        "kept": [1.5, 2],
        "latin": ["café", "b"],
        "deferred": ["10", "20"],
        "coded": [1, None],
    }
    coded = reading.table.columns["coded"]
    assert (coded.label, coded.value_labels[1]) == ("Agrees", "Yes")


@pytest.mark.parametrize("name", ["a.dta", "old.dta", "a.sav", "a.zsav", "a.xpt"])
def test_what_haven_writes(saved, name):
    reading = saved(name)
    assert contents(reading) == {"day": DAYS, "region": [2, 1, None]}
    region = reading.table.columns["region"]
    assert (region.label, region.value_labels) == ("Region", {} if name == "a.xpt" else {1: "South", 2: "North"})
