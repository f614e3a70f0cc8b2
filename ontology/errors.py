"""The one exception that stands for a user's mistake."""


class RailtwinError(Exception):
    """Bad input. The message is one line that names the file, the cause and the mend."""
