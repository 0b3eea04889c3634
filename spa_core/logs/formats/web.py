"""Web servers' logs in the common, combined and W3C forms, read as tables of requests."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, groupby
from typing import NamedTuple

from spa_core.logs import limits
from spa_core.logs.batch import Batch, Format
from spa_core.logs.formats.table import batches
from spa_core.logs.log import Column
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables.rows import RowBatch
from spa_core.logs.times import TimeReader

VISIT_GAP_SECONDS = 30 * 60
_NAMES = {"action": ["request"], "user": ["client"], "session": ["visit"], "time": ["timestamp"]}
_PATH = re.compile(r"[^?#;]*")
# The first of a list of addresses. Some proxies add a port, which changes with each connection.
_FORWARDED = re.compile(r"[0-9]++(?:\.[0-9]++){3}|[0-9a-fA-F]*+:[0-9a-fA-F:.]++")
_LOW_PORT = re.compile(r"[0-9.]++:[0-9]{1,4}+(?![0-9])")
_PRIVATE = re.compile(r"10\.|127\.|192\.168\.|172\.(1[6-9]|2[0-9]|3[01])\.|::1$|f[cd][0-9a-f]{2}:")
_ASSETS = "css|js|png|jpe?g|gif|svg|ico|webp|woff2?"
_ASSET = re.compile(rf"\.(?:{_ASSETS})$", re.MULTILINE)


class _Requests(NamedTuple):
    """Some lines of a log, split into fields."""

    lines: Sequence[int]
    fields: Mapping[str, Sequence[str]]
    """As the file has them."""
    method: Sequence[str] = ()
    target: Sequence[str] = ()
    address: Sequence[str] = ()
    forwarded_for: Sequence[str] = ()
    time: Sequence[str] = ()


class _RequestTable:
    """Puts the columns request, client, visit and timestamp ahead of a log's own fields."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self._header: dict[str, None] = {}
        # Only for the pauses: the notes on times come from whoever reads the table.
        self._clock = TimeReader(Source(source.name), options.date_order)
        self._visits: dict[str, tuple[str, float]] = {}
        """Each client's current visit, and the time of its last request."""

    def rows(self, requests: _Requests) -> RowBatch:
        columns = {**self._derived(requests), **requests.fields} if requests.lines else {}
        self._header |= dict.fromkeys(columns)
        header = tuple(self._header)

        def column(index: int) -> Sequence[str]:
            cells = columns.get(header[index]) or [""] * len(requests.lines)
            return ["" if cell == "-" else cell for cell in cells] if "-" in cells else cells

        return RowBatch(header, requests.lines, column, header_grows=True)

    def _derived(self, requests: _Requests) -> dict[str, Sequence[str]]:
        columns: dict[str, Sequence[str]] = {}
        if requests.target:
            codes, targets = Column.of(requests.target)
            paths = [match[0] for match in map(_PATH.match, targets) if match]
            self._note_assets(paths)
            each = map(paths.__getitem__, codes.tolist())
            pairs = zip(requests.method, each, strict=True)
            columns["request"] = list(map(" ".join, pairs) if requests.method else each)
        if clients := self._clients(requests):
            columns["client"] = clients
        if requests.time:
            if clients and not self._options.session_gap:
                columns["visit"] = self._visit_names(clients, requests)
            columns["timestamp"] = requests.time
        return columns

    def _clients(self, requests: _Requests) -> Sequence[str]:
        """Behind a proxy, every request comes from the proxy's address."""
        if not set(requests.forwarded_for) - {"", "-"}:
            return requests.address
        self._source.report.remark("A client is its X-Forwarded-For address, where it has one.")
        addresses = requests.address or [""] * len(requests.lines)
        pairs = zip(requests.forwarded_for, addresses, strict=True)
        return [first[0] if (first := _FORWARDED.match(chain)) else own for chain, own in pairs]

    def _visit_names(self, clients: Sequence[str], requests: _Requests) -> list[str]:
        if not self._options.session_column:
            self._source.report.remark(
                f"A client's visit ends after {VISIT_GAP_SECONDS // 60} minutes with no request; "
                "--session-gap sets another pause."
            )
        seconds = self._clock.read(requests.time, requests.lines).seconds.tolist()
        visits, names = self._visits, []
        for client, text, now in zip(clients, requests.time, seconds, strict=True):
            visit = visits.get(client)
            ended = visit is None or abs(now - visit[1]) > VISIT_GAP_SECONDS
            name = visit[0] if visit and not ended else f"{client} at {text}"
            visits[client] = name, now
            names.append(name)
        return names

    def _note_assets(self, paths: list[str]) -> None:
        if not self._options.ignore and _ASSET.search("\n".join(paths)):
            self._source.report.remark(
                "Requests for images, styles and scripts count as actions. To predict pages "
                f"alone, give --ignore '(?i).*\\.({_ASSETS})'."
            )


def _batches(source: Source, parts: Iterable[_Requests], options: ReadOptions) -> Iterator[Batch]:
    rows = map(_RequestTable(source, options).rows, parts)
    # A path may hold a token too.
    return batches(source, rows, options, _NAMES)


_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
# Servers write the spaces in a login as they are. The field before it is then all but always "-".
_LOGIN = r"(?:\S++(?= \S++ \[)|-(?! - )) (\S++(?: (?!\[|[0-9a-f.:]++ - )\S++){0,12}+)"
# A virtual host's name, or what syslog or a container adds, may come first.
_ACCESS_LINE = re.compile(
    rf"(?:(\S++) ++){{0,8}}?([^\s,]++)(?:, ?[^\s,]++)*+ {_LOGIN} \[([^\]]{{16,40}}+)\] "
    r'"(?:([A-Z][A-Z_-]++) ++([^\s"]++))?+(?:[^"]*+")+? ([0-9]{3}|-)(?: ([0-9]++|-))?+(?!\S)'
    rf'(?: {_QUOTED} {_QUOTED}(?: "([0-9a-f]*+[.:][0-9a-f]*+[.:][0-9a-f.:, ]++)")?)?'
)
_ACCESS_FIELDS = "host address login timestamp method url status bytes referrer agent forwarded"


def _is_access_log(source: Source, options: ReadOptions) -> bool:
    lines = [line for line in source.head.split("\n", 200)[:200] if line.strip()]
    # A development server writes its other messages among the requests.
    return 3 * sum(map(bool, map(_ACCESS_LINE.match, lines))) > len(lines)


def _are_upstream(endings: Sequence[str], addresses: Sequence[str]) -> bool:
    """Whether the addresses that end some lines are of the servers behind a proxy, not of clients.

    Those listen on low ports, or else are private: more so than the clients are, or fewer.
    """
    ends = set(endings) - {""}
    if all(_LOW_PORT.match(each) for each in ends):
        return True
    hosts = {found[0] for found in map(_FORWARDED.match, ends) if found}
    peers = set(compress(addresses, endings))
    is_fewer = len(hosts) < len(peers)
    return all(map(_PRIVATE.match, hosts)) and (is_fewer or not any(map(_PRIVATE.match, peers)))


def _access_requests(source: Source) -> Iterator[_Requests]:
    upstream = None
    for block in source.blocks(raw=True):
        rows, lines = [], []
        for line, text in block.numbered():
            if (match := _ACCESS_LINE.match(text)) and match[5]:
                rows.append(match.groups(""))
                lines.append(line)
            elif text.strip():
                source.report.skip("with no request", source.place(line))
        if not rows:
            yield _Requests((), {})
            continue
        fields = dict(zip(_ACCESS_FIELDS.split(), zip(*rows, strict=True), strict=True))
        if upstream is None and any(fields["forwarded"]):
            upstream = _are_upstream(fields["forwarded"], fields["address"])
        if upstream:
            fields["upstream"], fields["forwarded"] = fields["forwarded"], ()
        parts = (fields[name] for name in ("method", "url", "address", "forwarded", "timestamp"))
        yield _Requests(lines, fields, *parts)


ACCESS = Format(
    "access",
    _is_access_log,
    lambda source, options: _batches(source, _access_requests(source), options),
)

_FIELDS_DIRECTIVE = re.compile(r"^#Fields:\s*(.*)", re.MULTILINE)
_W3C_CELL = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S++')


def _is_w3c(source: Source, options: ReadOptions) -> bool:
    found = _FIELDS_DIRECTIVE.search(source.head.replace("\0", ""))
    return bool(found and re.search(r"(?<!\S)cs-ur[il]", found[1], re.IGNORECASE))


def _w3c_requests(source: Source) -> Iterator[_Requests]:
    """A server writes #Fields again whenever it restarts, perhaps with other fields."""
    names: list[str] = []
    for block in source.blocks(raw=True):
        yield _Requests((), {})  # following needs a batch for every block
        for directives, run in groupby(block.numbered(), lambda each: each[1].startswith("#")):
            rows, lines = [], []
            for line, text in run:
                if directives:
                    found = _FIELDS_DIRECTIVE.match(text)
                    names = found[1].split()[: limits.COLUMNS] if found else names
                elif cells := _w3c_cells(text, len(names)):
                    if len(cells) == len(names):
                        rows.append(cells)
                        lines.append(line)
                    else:
                        source.report.skip("with other fields than #Fields", source.place(line))
            if rows:
                yield _w3c_fields(lines, dict(zip(names, zip(*rows, strict=True), strict=True)))


def _w3c_cells(text: str, count: int) -> list[str]:
    if count > 1 and text.count("\t") == count - 1 and text.strip():
        return text.split("\t")
    cells = text.split()
    if '"' not in text:
        return cells
    quoted = [cell.strip('"').replace('""', '"') for cell in _W3C_CELL.findall(text)]
    return quoted if len(quoted) == count else cells


def _w3c_fields(lines: list[int], fields: Mapping[str, Sequence[str]]) -> _Requests:
    lowered = {name.lower(): cells for name, cells in fields.items()}

    def first(*names: str) -> Sequence[str]:
        return next((lowered[name] for name in names if name in lowered), ())

    date, time = first("date"), first("time")
    return _Requests(
        lines,
        fields,
        first("cs-method"),
        first("cs-uri-stem", "cs-uri-path", "cs-uri", "cs-url"),
        first("c-ip", "c-dns"),
        first("x-forwarded-for", "cs(x-forwarded-for)"),
        list(map(" ".join, zip(date, time, strict=True))) if date and time else (),
    )


W3C = Format(
    "w3c", _is_w3c, lambda source, options: _batches(source, _w3c_requests(source), options)
)
