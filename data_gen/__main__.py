"""The command line: `python -m data_gen train.tsv train.vw --size 1GB`."""

import argparse
import dataclasses
import re
import sys

from data_gen import FORMATS, Corpus, write, write_clicks
from fastlearn.errors import FastlearnError

_SETTINGS = {
    "vocabulary": "distinct words",
    "exponent": "how fast a word's frequency falls with its rank",
    "classes": "classes, all equally common",
    "length": "the mean number of words in a document",
    "signal": "how far the classes' word frequencies differ",
    "noise": "the share of documents with a wrong label",
    "seed": "fixes the language, the classes and the documents",
}


def size(text: str) -> int:
    """Bytes, from `500`, `20MB` or `1.5GB`."""
    match = re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 20MB or 1GB")
    return round(float(match[1]) * 1000 ** ["", "K", "M", "G", "T"].index(match[2]))


def main(arguments: list[str] | None = None) -> None:
    """Write the files that the command line names."""
    parser = argparse.ArgumentParser(
        prog="python -m data_gen",
        description="Write the same seeded, labelled, power-law documents to each FILE.",
        epilog="formats:\n" + "\n".join(f"  {suffix:6}{meaning}" for suffix, meaning in FORMATS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="its ending names the format")
    amount = parser.add_mutually_exclusive_group(required=True)
    amount.add_argument("--rows", type=int, help="how many documents")
    amount.add_argument("--size", type=size, help="as many documents as fill this size as TSV, such as 1GB")
    parser.add_argument("--test", action="store_true", help="draw other documents from the same distribution")
    parser.add_argument("--clicks", action="store_true", help="write a click log as .csv, .tsv or .vw, by --seed alone")
    for field in dataclasses.fields(Corpus):
        meaning = f"{_SETTINGS[field.name]} (default: {field.default})"
        parser.add_argument(f"--{field.name}", type=field.type, default=field.default, help=meaning)
    options = parser.parse_args(arguments)
    try:
        corpus = Corpus(**{name: getattr(options, name) for name in _SETTINGS})
        amounts = {"rows": options.rows, "size": options.size, "test": options.test}
        if options.clicks and corpus != Corpus(seed=options.seed):
            parser.error("--clicks takes none of the documents' settings but --seed")
        if options.clicks:
            rows = write_clicks(options.files, seed=options.seed, **amounts)
        else:
            rows = write(corpus, options.files, **amounts)
    except FastlearnError as error:
        parser.error(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    print(f"Wrote {rows:,} {'rows' if options.clicks else 'documents'} to {', '.join(options.files)}.", file=sys.stderr)


if __name__ == "__main__":
    main()
