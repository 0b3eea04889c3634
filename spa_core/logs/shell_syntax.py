"""Just enough of the shells' grammar to tell a command's name from everything else."""


def command_words(line: str, count: int) -> list[str]:
    return line.split(None, count)[:count]
