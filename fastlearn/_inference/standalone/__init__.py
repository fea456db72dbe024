"""The code of an exported model. `export` joins these files and `_values/`, so they import no library but NumPy.

They ask Python nothing about Unicode, since each Python has its own version of it.
"""

from fastlearn._inference.standalone._tokeniser import Tokeniser
