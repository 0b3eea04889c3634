"""The protocols: which model is asked about each event, one for each way of shipping.

`personal` is the plain `Stream`. Each of the others is a subclass, in a file of its own.
"""

from spa_core.evaluation.protocols.cases import CasesStream
from spa_core.evaluation.protocols.clicks import ClicksStream
from spa_core.evaluation.protocols.new_users import NewUsersStream
from spa_core.evaluation.protocols.pooled import PooledStream
from spa_core.evaluation.stream import Stream

PROTOCOLS: dict[str, type[Stream]] = {
    each.protocol: each
    for each in (Stream, PooledStream, NewUsersStream, CasesStream, ClicksStream)
}
