"""A check of UTF-8 that has no branches, and so is vectorised. Python's decoder takes as long as all the parsing."""

import numpy as np

from fastlearn._compile import U8In, kernel


@kernel
def is_valid_within(data: U8In) -> bool:
    """Whether each byte but the first three may follow the three before it (Unicode's table of well-formed UTF-8)."""
    third, second, previous, bytes_ = data, data[1:], data[2:], data[3:]
    wrong = np.uint8(0)
    for k in range(bytes_.size):
        byte, lead = bytes_[k], previous[k]
        must_continue = (lead >= 0xC0) | (second[k] >= 0xE0) | (third[k] >= 0xF0)
        misplaced = must_continue != ((byte & 0xC0) == 0x80)
        unused = (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        overlong = ((lead == 0xE0) & (byte < 0xA0)) | ((lead == 0xF0) & (byte < 0x90))
        no_character = ((lead == 0xED) & (byte > 0x9F)) | ((lead == 0xF4) & (byte > 0x8F))
        wrong = np.uint8(wrong | misplaced | unused | overlong | no_character)
    return not wrong


def is_utf8(data: bytes) -> bool:
    """Whether lines, the last of which ends in a line feed, are all valid."""
    return all(is_valid_within(np.frombuffer(part, np.uint8)) for part in (b"\n\n\n" + data[:3], data))
