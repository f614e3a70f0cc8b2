"""The one exception that stands for a user's mistake."""

LONGEST = 1400  # characters of a message; only a quotation from a damaged file makes one longer


class RailtwinError(Exception):
    """Bad input. The message is one line that names the file, the cause and what to do."""

    def __str__(self) -> str:
        message = super().__str__()
        return message if len(message) <= LONGEST else f"{message[: LONGEST // 2]} ... {message[-LONGEST // 4 :]}"
