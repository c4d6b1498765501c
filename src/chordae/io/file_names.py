"""The names of a study's files and folders may hold the patient's. The user sees them, but nothing stored does."""

import re


def quoted(name: str) -> str:
    """A name from inside a study, marked for `without_file_names`. Every message gives such a name in this form."""
    return "«" + re.sub("[»\n]", "?", name) + "»"


def without_file_names(message: str) -> str:
    """A message as it may go into a result, a report or a cohort's table."""
    return re.sub("«[^»\n]*»", "«file name withheld»", message)
