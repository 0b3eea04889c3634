"""Secrets among a command's arguments that have no name: after `-p`, or in a place of their own."""

import re
from collections.abc import Iterator

from spa_core.logs.masking.names import names_no_secret
from spa_core.logs.masking.rules import Rule, Span, compiled, matching
from spa_core.logs.masking.values import UUID, Look, value_at

_SAME_COMMAND = r"(?:[^\n;|]|\\\n){0,300}+"
_SPACED = r"(?:=|[ \t]*+)(?![-<>])"
_OPTIONS = r"(?:-\S++ ++){0,6}+"
_WORD = r"""(?:"[^"]{0,200}+"|'[^']{0,200}+'|[^\s;|&]{1,200}+) ++"""
_COMMAND_STARTS = re.compile(
    r"""(?:^|[\n;|&(`"']|\b(?:helm|security|gh|ssm|mc|\w+ctl) )\s*+(?:\w++=\S*+ ++)*+(?:\S*/)?$"""
    r"|\b(?:sudo|exec|ssh|env|time|watch|xargs) "
)
_PORTS = re.compile(r"[0-9.]++:[0-9.:]++")


def _after(programs: str, opening: str, least: Look = Look.ANY) -> Rule:
    """A rule for programs whose secret follows the pattern `opening`, such as a short option.

    `programs` has the starts of their names, and "+" for a blank.
    """
    names = [name.replace("+", " ") for name in programs.split()]
    program = rf"(?<![\w.-])-?(?i:{'|'.join(names)})[\w-]{{0,12}}+(?:\.exe)?(?=(\s{_SAME_COMMAND}))"

    def finder(line: str) -> Iterator[Span]:
        at, search = 0, compiled(rf"\s{opening}").search
        for command in compiled(program).finditer(line):
            at = max(at, command.end())
            # A program's name may also be a folder's or a host's: find mysql -print
            is_run = _COMMAND_STARTS.search(line[max(command.start() - 100, 0) : command.start()])
            while match := search(line, at, command.end(1)):
                start, at, look = value_at(line, match.end())
                if look >= (least if is_run else Look.PASSWORD) and not _PORTS.match(line, start):
                    yield start, at

    return Rule(names, finder, "-" if opening.startswith("-") else " ")


def _positional(programs: str, count: int, least: Look = Look.WORD) -> Rule:
    """A rule for programs whose secret comes after their options and `count` other arguments."""
    names = "|".join(f"(?<={name.replace('+', ' ')} )" for name in programs.split())
    return _after(programs, rf"(?:{names}){_OPTIONS}(?:{_WORD}){{{count}}}(?![-/<>*])", least)


_SHORT_OPTION = re.compile(r"\s(?:-[pPwa][ =]|/r?[pP][: ])(?!-)")
_USER_OPTION = re.compile(r"\s(?:-[uU]|/[uU]:|--user|login\s)")
_HASH_TOOL = re.compile(r"\b(?:git|hg|jj|docker|podman|gpg)\s")
_HEX = re.compile(r"[0-9a-fA-F]++")


def _after_short_options(line: str) -> Iterator[Span]:
    """`-p` is a port or a path as often as a password, unless a user is named beside it."""
    at, has_user = 0, _USER_OPTION.search(line)
    takes_hashes = not has_user and _HASH_TOOL.search(line)
    while match := _SHORT_OPTION.search(line, at):
        start, at, look = value_at(line, match.end())
        is_id = UUID.fullmatch(line[start:at]) or (takes_hashes and _HEX.fullmatch(line[start:at]))
        is_likely = "/" in match[0] or (has_user and "p" in match[0].lower())
        if look >= (Look.PASSWORD if is_likely else Look.RANDOM) and not is_id:
            yield start, at


_TOPICS = [
    *["passw", "passphrase", "secret", "token", "credential", "apikey", "api-key", "api_key"],
    *["login", "signin", "auth", "unlock", "unseal", "encrypt", "decrypt", "vault", "keychain"],
    "http-basic",
]
_TOPIC = re.compile(rf"(?i)(?<!<)(?:{'|'.join(_TOPICS)})(?!or)")
_ARGUMENT = re.compile(r"""\s(?:(--[\w-]++)[= ]|([\w.-]++)=(?![=\s]|$)|(?![-\s]))|[(,](?=["'])""")


def _random_arguments(line: str) -> Iterator[Span]:
    """In a command that is about secrets, whatever looks random is one: `vault login …`."""
    if not (topic := _TOPIC.search(line)):
        return
    at, takes_hashes = topic.end(), _HASH_TOOL.search(line)
    while match := _ARGUMENT.search(line, at):
        start, at, look = value_at(line, match.end())
        if look >= Look.RANDOM and not names_no_secret(match[1] or match[2] or ""):
            is_hash = takes_hashes and _HEX.fullmatch(line, start, at)
            if not is_hash and not UUID.fullmatch(line, start, at):
                yield start, at


_READS_A_SECRET = re.compile(
    r"sudo -\w{0,5}S|cryptsetup|--with-token|(?i:passw|passphrase|keepass)"
    r"|\b(?:login|unlock|kinit)\b|\bsecrets? (?:create|set|put|add|versions add)"
)
_TEXT_TOOL = re.compile(r"\s*+(?:[ef]?grep|rg|sed|awk|tee|cat)\b")
_ECHO = re.compile(r"""\b(?:echo|printf) (?:-[ne]++ |["']%s(?:\\n)?["'] )?""")
_HERE_STRING = re.compile("<<< *+")
_PIPED_TO = re.compile(r"""["']? *+\|([^|;\n]{0,200}+)""")
_INTO_A_SECRET_FILE = re.compile(r"""["']? *+>\s?\S{0,200}?(?i:pass|secret|token|key)""")


def _input(line: str) -> Iterator[Span]:
    """What is piped or redirected into a command that reads a secret, or a file of one."""
    at = 0
    while echo := _ECHO.search(line, at):
        start, at, look = value_at(line, echo.end())
        if look and (pipe := _PIPED_TO.match(line, at)) and _reads_a_secret(pipe[1]):
            yield start, at
        if look >= Look.PASSWORD and _INTO_A_SECRET_FILE.match(line, at):
            yield start, at
    at = 0
    while arrows := _HERE_STRING.search(line, at):
        start, at, look = value_at(line, arrows.end())
        if look and _reads_a_secret(line[max(arrows.start() - 200, 0) : arrows.start()]):
            yield start, at


def _reads_a_secret(command: str) -> bool:
    return bool(_READS_A_SECRET.search(command)) and not _TEXT_TOOL.match(command)


_USER = r"""[ =]?["']?[\w.@\\/$-]*+"""
RULES = [
    Rule([" -p", " -w ", " -a ", " /p", " /rp"], _after_short_options, "-/"),
    Rule(_TOPICS, _random_arguments, " ("),
    Rule(["echo ", "printf ", "<<<"], _input, "|<>"),
    matching("-u", rf"""\s-(?:[uU]|-user){_USER}[:%,](?!//)([^\s"';&|]++)""", ":%,", Look.PASSWORD),
    _after("mysql mariadb 7z rar unrar", "-h?p"),
    _after("mysql mariadb", "-p ++", Look.PASSWORD),  # what follows a blank should be a database
    _after("sshpass", rf"-p(?<=sshpass\s-p){_SPACED}"),
    _after("docker+login podman+login az+login oc+login registry+login", rf"-p{_SPACED}"),
    _after("mongo cqlsh twine useradd usermod unlock-keychain", rf"-p{_SPACED}"),
    _after("zip unzip sqlcmd bcp mosquitto ipmitool", rf"-P{_SPACED}"),
    _after("ssh-keygen", rf"-[NP]{_SPACED}"),
    _after("redis-cli", rf"-a{_SPACED}"),
    _after("ldap add-generic add-internet", rf"-w{_SPACED}"),
    _after("snmp", r"-[AXc] ++"),
    _after("openssl", r"-[kK] ++"),
    _after("mkpasswd ldappasswd openssl+passwd", "(?!-)", Look.PASSWORD),
    _after("nuget", r"-k ++"),
    _after("secret+set secrets+set put-parameter", r"-(?:b|-body|-value)[ =]", Look.PASSWORD),
    _after("curl http xh", rf"-(?:[a-zA-Z]{{0,5}}[uU]|a|-(?:proxy-)?user){_USER}:"),
    _after("curl", r"""-u ?["']?(?=[\w-]{20,200}+:["']?(?:\s|$))"""),  # a key as the user
    _after("curl", r"""-b ["']?[\w.-]++="""),
    _after("lftp", rf"-u{_USER},"),
    _after("smbclient rpcclient", rf"-U{_USER}%"),
    _after("sqlplus expdp impdp rman", r"\w++/(?=[^\s/@]++(?:@|\s|$))"),
    _after("convertto-securestring", r"""(?=["'])"""),
    _after("htpasswd", rf"-(?=[a-zA-Z]{{0,5}}b)(?:\w*?n\w*+ |\w++ {_WORD}){_OPTIONS}{_WORD}"),
    _positional("bw+unlock vault+login encrypt_string", 0, Look.PASSWORD),
    _positional("net+user wpa_passphrase add_user change_password", 1),
    _positional("net+use setairportnetwork", 2, Look.PASSWORD),
    _positional("alias+set host+add", 3),
]
