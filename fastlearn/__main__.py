"""`python -m fastlearn`."""

from fastlearn.cli._run import main

if __name__ == "__main__":
    main()
