"""The two ways in which a command ends early without a traceback."""


class UserError(Exception):
    """Bad input. The message names the cause and the remedy."""


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which Lightning would turn into its own exit."""
