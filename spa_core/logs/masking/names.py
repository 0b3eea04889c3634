"""Secrets that are the value of something named: a variable, option, field, header or parameter."""

import re
from collections.abc import Iterator
from functools import lru_cache

from spa_core.logs.masking.rules import Rule, Span
from spa_core.logs.masking.values import Look, look_of, value_at

# What a name's telling word asks of the value. The name is in lower case, with "_" between words.
_WORDS = {
    r"[a-z]*pass(?:wor[dt]|wd|phrase|code)s?(?:_hash)?|pass(?:in|out)|psk"
    r"|(?:ssh|db|pg|[a-z]*store|key|user|admin|root|smtp|require|become|vault)_?(?:pass|pwd?)"
    r"|[a-z]*(?:api|access|secret|private|auth|app|licen[cs]e|master|account)_?keys?"
    r"|(?:api|access|auth|refresh|bearer|session|client|app|bot)_?(?:token|secret)": Look.ANY,
    r"pwd|pw|[a-z]*credentials?|creds?|authorization|[a-z]+(?:token|secret)": Look.WORD,
    r"pin|t?otp|(?:auth|access|verification|security|reset|login|sms|mfa)_?code": Look.NUMBER,
    r"(?!by|com|ask)[a-z]*(?:pass|pwd?)|token|secrets?|pat|cookies?|[a-z]*sess(?:ion)?_?id|sid"
    r"|bearer": Look.PASSWORD,
    r"(?!hot|pub|mon)[a-z]*key|auth|sig|signature|hmac|salt|session|appid|login|jwt": Look.RANDOM,
}
_TELLING = [(re.compile(rf"(?<![a-z])(?:{words})(?![a-z])"), _WORDS[words]) for words in _WORDS]
_HINTS = [
    *["pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "sig", "hmac", "salt", "sess"],
    *["otp", "cookie", "appid", "jwt", "bearer", "code=", "code:", 'code"', "sid=", "ticket="],
    *["login=", "pat=", "pat_", "-pat ", "pin=", "pin_", 'pin"', "pin:", "-pin "],
]
_PART = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])")
# The last words of names for something about a secret, and for things that are random but public.
_NO_SECRET = re.compile(
    r"(?:.*_)?(?:file|path|dir|names?|stdin|type|count|length|len|size|limit|ur[li]|endpoint|ttl"
    r"|expiry|timeout|policy|prompt|helper|store|command|cmd|env|mode|method|format|field|sock|host"
    r"|port|user|username|[ug]?u?ids?|arn|ref|rev|revision|commit|sha|md|hash|digest|(?:check)?sum"
    r"|fingerprint|tag|version|v|image|bucket|tenant|subscription|item|product|sku|list|q|query"
    r"|search|at|time|timestamp|date)"
)
_STAGES = re.compile(r"(?:_(?:prod|production|live|dev|test|stage|staging|old|new|local|ci|v))+$")
_SWITCH = re.compile(
    r"(?:no|ask|max|min|num|use|with|has|is|show|list|edit|export|import|delete|recv|send|skip"
    r"|forgot|reset|change)_"
)
_OTHER_KIND = re.compile(
    r"(?:^|_)(?:(?:sort|primary|foreign|partition|cache|hot|shortcut|public|pub|issue|project|item"
    r"|row|object|product|event|page|default|idempotency)_key|(?:page|next|pad|eos|bos|unk)_token"
    r"|user_signingkey)$"
)
_PLAIN_WORDS = {"key", "pass", "token", "secret", "pat"}
_IN_A_URL = {
    re.compile(r"(?i)sid|\w*sess(?:ion)?_?(?:id)?"): Look.ANY,
    re.compile(r"(?i)code|ticket|token|otp"): Look.WORD,
    re.compile(r"(?i)key|auth|appid|sig|signature"): Look.PASSWORD,
}

_NAME = re.compile(rf"(?<![\w.-])(?=[\w.-]{{0,100}}?(?i:{'|'.join(_HINTS)}))[\w.-]++")
_JOINT = re.compile(
    r"""(?P<field>\\?["']\]?[ \t]*+(?:=>|[:=](?!=)|value=)[ \t]*+)|(?P<equals>=|[ \t]++=[ \t]++)"""
    r"""|(?P<colon>:(?![:/])[ \t]*+)|(?P<space>(?:["'],)?[ \t]++(?:\\\n\s*+)?+(?![-<>])|["'],)"""
)
_SCHEME = re.compile(r"""["']?(?:(?i:bearer|basic|token|ntlm|apikey|oauth|bot) ++|pass:)""")
_BEFORE_A_SETTING = re.compile(
    r"(?i:\b(?:set|setenv|setx|config)) ++(?:-[\w-]++ ++){0,3}(?:\S*:)?$"
)
_BEFORE_A_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|ag|man|install|sudo) ++(?:-\S++ ++){0,5}$")
_BEFORE_A_HEADER = re.compile(r"""(?:(?:-H|--header)[ =]?["']?| /)$""")  # or a Windows option
_EQUALS_LONG = re.compile(r"=(?=[\"']?[\w+/%.~-]{16})")
_LONG_VALUE = re.compile(rf"(?<![\w.-])([\w.-]++){_EQUALS_LONG.pattern}")
_RUN = re.compile(r"(?=[A-Za-z]{0,40}[0-9])[A-Za-z0-9]{16}")


@lru_cache(maxsize=4096)
def least_look(name: str) -> Look:
    """How much the value of something with this name has to look like a secret to be one."""
    words = _words(name)
    looks = (_in_context(word, least) for each, least in _TELLING for word in each.finditer(words))
    return min(looks, default=Look.NEVER)


def names_no_secret(name: str) -> bool:
    """Whether this is the name of an id, a hash, a file or the like, however random its value."""
    return bool(_NO_SECRET.fullmatch(_words(name)))


def _words(name: str) -> str:
    return "_".join(_PART.findall(name[-100:])).lower()


def _in_context(word: re.Match[str], least: Look) -> Look:
    """`least`, changed by the words around the telling one."""
    name, after = word.string, word.string[word.end() :]
    if _OTHER_KIND.search(name):
        return Look.NEVER
    after = _STAGES.sub("", after)
    if _NO_SECRET.fullmatch(after):
        return Look.NEVER
    if (is_switch := _SWITCH.match(name)) and "key" in name:  # --recv-key
        return Look.NEVER
    if after or is_switch:  # password_strength and forgot_password, but also PASSWORD_ANN
        return Look.PASSWORD if least <= Look.WORD else Look.RANDOM
    return Look.WORD if word[0] == "token" and word.start() else least


def _named_values(line: str) -> Iterator[Span]:
    at = 0
    while name := _NAME.search(line, at):
        at = name.end()
        if not (joint := _JOINT.match(line, at)):
            continue
        if (least := _least_here(name, joint)) is Look.NEVER:
            continue
        scheme = _SCHEME.match(line, joint.end())
        if scheme and name[0].lower().endswith("authorization") and not joint["space"]:
            least = Look.ANY
        start, end, look = value_at(line, scheme.end() if scheme else joint.end())
        if look >= least:
            yield start, end
        if look >= least or end - start > 200:  # to look inside it again would not be linear
            at = end


def _least_here(match: re.Match[str], joint: re.Match[str]) -> Look:
    """`least_look`, changed by how the name is joined to its value and by what precedes it."""
    name, least = match[0], least_look(match[0])
    before = match.string[max(match.start() - 100, 0) : match.start()]
    if joint[0] == "=" and before.endswith(("?", "&", ";", "#")):
        return next((look for names, look in _IN_A_URL.items() if names.fullmatch(name)), least)
    if least is Look.NEVER:
        return least
    if name.startswith("-"):
        if name == "--secret" or (least is Look.RANDOM and _is_plain(name)):
            return Look.PASSWORD  # --key and --secret take the name of one as often
        return min(least, Look.WORD) if _is_plain(name) else least
    # Sentences and the names of events have these words too: "auth:login", "set token expiry".
    in_prose = Look.PASSWORD if least <= Look.WORD or name == "AUTH" else Look.RANDOM
    if joint["colon"]:
        if name[:2].lower() != "x-" and not _BEFORE_A_HEADER.search(before):
            return in_prose
        return Look.ANY if _is_plain(name) else min(least, Look.PASSWORD)
    if joint["space"] and (_BEFORE_A_SEARCH.search(before) or (name == "passwd" and not before)):
        return Look.NEVER
    if joint["space"] and (name.isalpha() or not _BEFORE_A_SETTING.search(before)):
        return in_prose
    if name.isupper() or name == "secret":
        return min(least, Look.WORD if _is_plain(name) else Look.PASSWORD)
    return least


def _is_plain(name: str) -> bool:
    """Whether it ends in a word that, in a header, an option or a variable, means a secret."""
    return _STAGES.sub("", _words(name)).rpartition("_")[2] in _PLAIN_WORDS


def _long_values(line: str) -> Iterator[Span]:
    """What a variable or a URL's parameter is called may say nothing, as in `OPENAI=`."""
    at = 0
    while match := _LONG_VALUE.search(line, at):
        at, name = match.end(), match[1]
        in_url = line.endswith(("?", "&", "#"), 0, match.start())
        if (in_url or name.isupper()) and not names_no_secret(name):
            start, at, look = value_at(line, at)
            is_opaque = look >= Look.RANDOM or (look is Look.PASSWORD and _RUN.match(line, start))
            if look is Look.KEY or (in_url and is_opaque):
                yield start, at


def _elements(line: str) -> Iterator[Span]:
    for match in re.finditer(r"<([\w:.-]++)>([^<]++)</", line):
        if look_of(match[2]) >= least_look(match[1]):
            yield match.span(2)


RULES = [
    Rule(_HINTS, _named_values, "=: \t"),
    Rule([_EQUALS_LONG], _long_values, "="),
    Rule(["</"], _elements, "<"),
]
