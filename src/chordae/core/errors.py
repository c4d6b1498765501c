"""The one error that users are meant to see."""


class Refusal(Exception):
    """Input cannot be used, or gives no trustworthy result. The message names the cause and the remedy."""
