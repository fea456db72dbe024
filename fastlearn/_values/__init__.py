"""What a value means, wherever it comes from: one identity, and one grammar for numbers and for dates.

The reader, the features and an exported model all run this code.
"""

from fastlearn._values._dates import (
    AS_NUMBERS,
    EPOCHS,
    PACKED,
    SERIAL,
    date_format,
    notation_of_numbers,
    seconds_by_format,
    seconds_by_number,
    values_in,
)
from fastlearn._values._identity import (
    MISSING,
    OTHER_NOTATION,
    TRUTHS,
    columns_named,
    columns_of,
    fold,
    identity,
    is_missing,
    plainly,
    spelling,
    without_zeros,
)
from fastlearn._values._numbers import LARGEST, LONGEST_NUMBER, MARKS, NO_VALUE, is_number, number_format
