"""Formats that people send and that are not read, so that the refusal can name them."""

import re

from scorewell.services.errors import Unsupported

_AS_TABLE = "Save it as CSV or Parquet."
_UNPACK = "Unpack it, or use gzip."
# By a file's first bytes.
_FORMATS = (
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Excel file", "Save it as plain xlsx or CSV."),
    (rb"\x93NUMPY", "a NumPy .npy file", _AS_TABLE),
    (rb"PK\x03\x04.{26}[^/]{1,100}?\.npy", "a NumPy .npz file", _AS_TABLE),
    (rb"\x80[\x02-\x05]", "a Python pickle", _AS_TABLE),
    (rb"\x89HDF\r\n", "an HDF5 file", _AS_TABLE),
    (rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]", "an R data file", _AS_TABLE),
    (rb"\$FL[23]@", "an SPSS file", _AS_TABLE),
    (rb"<stata_dta>", "a Stata file", _AS_TABLE),
    (rb"Obj\x01", "an Avro file", _AS_TABLE),
    (rb"SQLite format 3\0", "an SQLite database", _AS_TABLE),
    (rb"\x28\xb5\x2f\xfd", "a zstd archive", _UNPACK),
    (rb"BZh[1-9]1AY&SY", "a bzip2 archive", _UNPACK),
    (rb"\xfd7zXZ\0", "an xz archive", _UNPACK),
    (rb"(?:\xef\xbb\xbf)?(?:\s|%[^\n]*\n)*+(?i:@relation)\s", "an ARFF file", _AS_TABLE),
    (rb"(?:#[^\n]*\n)*+[-+]?[\d.,]++(?: qid:\d+)?(?: \d+:[-+.\deE]++)++ *(?:[#\r\n]|$)", "a libsvm file", _AS_TABLE),
)


def refuse_other_formats(start: bytes) -> None:
    for signature, kind, advice in _FORMATS:
        if re.match(signature, start, re.DOTALL):
            raise Unsupported(f"This is {kind}, which is not supported. {advice}")
