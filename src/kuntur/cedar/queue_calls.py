"""The calls by which a client changes the queue. A call's result is a number, and an errno if that is negative."""

import errno

from kuntur.cedar.call import Call
from kuntur.cedar.factory import ITEMS_NAME
from kuntur.cedar.fields import Field, Fields, text_of, value_of
from kuntur.cedar.transaction import Transaction
from kuntur.classad import ClassAd, WireAd, WireValue, parse_ads, to_wire
from kuntur.errors import KunturError
from kuntur.protocol.jobs import Selection
from kuntur.protocol.message import Refusal

_NEW_CLUSTER, _NEW_PROC, _DESTROY_CLUSTER = 10002, 10003, 10004
_SET, _SET_WITH_FLAGS, _SET_WHERE, _SET_WHERE_WITH_FLAGS = 10006, 10027, 10021, 10032
_COMMIT, _COMMIT_WITH_FLAGS, _BEGIN, _ABORT, _CLOSE = 10007, 10031, 10023, 10024, 10028
_CAPABILITIES, _SET_FACTORY, _SEND_ITEMS = 10036, 10037, 10039
_UNANSWERED, _ONLY_MY_JOBS, _TRIAL = 2, 16, 32
_ERRNOS = {"denied": errno.EACCES, "not_found": errno.ENOENT, "unsupported": errno.ENOSYS}


def change_queue(call: Call) -> None:
    conversation = _Conversation(call)
    while (number := (request := call.stream.receive()).integer()) != _CLOSE:
        try:
            answer = conversation.answer(number, request)
        except KunturError as error:
            call.note_refusal(error)
            answer = _failure(number, error)
        if answer:
            call.stream.send(*answer)


def _failure(number: int, error: KunturError) -> list[Field]:
    code = _ERRNOS.get(error.code if isinstance(error, Refusal) else "", errno.EINVAL)
    if number in (_NEW_CLUSTER, _COMMIT, _COMMIT_WITH_FLAGS):
        return [-1, code, {"ErrorCode": code, "ErrorReason": str(error)}]
    return ["", 0, -1, code] if number == _SEND_ITEMS else [-1, code]


class _Conversation:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._transaction = Transaction(call)

    def answer(self, number: int, request: Fields) -> list[Field]:
        transaction = self._transaction
        if number in (_SET, _SET_WITH_FLAGS):
            return self._set(request, number == _SET_WITH_FLAGS)
        if number in (_SET_WHERE, _SET_WHERE_WITH_FLAGS):
            return [self._set_where(request, number == _SET_WHERE_WITH_FLAGS)]
        if number == _NEW_PROC:
            return [transaction.new_proc(request.integer())]
        if number == _NEW_CLUSTER:
            return [transaction.new_cluster()]
        if number in (_COMMIT, _COMMIT_WITH_FLAGS):
            self._transaction = Transaction(self._call)
            warnings = transaction.commit()
            return [0, {"WarningReason": " ".join(warnings)} if warnings else {}]
        if number == _CAPABILITIES:
            return [self._capabilities()]
        if number == _SEND_ITEMS:
            return self._take_items(request)
        if number == _SET_FACTORY:
            self._take_digest(request)
        elif number == _DESTROY_CLUSTER:
            transaction.abandon(request.integer())
        elif number == _ABORT:
            self._transaction = Transaction(self._call)
        elif number != _BEGIN:
            raise Refusal(f"The gateway does not support queue call {number}.", "unsupported")
        return [0]

    def _capabilities(self) -> WireAd:
        capabilities: WireAd = {"LateMaterialize": True, "LateMaterializeVersion": 2}
        ads = parse_ads(self._call.config.string("EXTENDED_SUBMIT_COMMANDS"))
        if declared := [item for ad in ads for item in ad.items()]:
            capabilities["ExtendedSubmitCommands"] = to_wire(ClassAd(dict(declared)))
        return capabilities

    def _attribute(self, name: bytes, text: bytes) -> tuple[str, WireValue]:
        self._transaction.weigh(len(name) + len(text))
        return (decoded := text_of(name)), value_of(decoded, text_of(text))

    def _set(self, request: Fields, has_flags: bool) -> list[Field]:
        cluster, proc, text, name = request.integer(), request.integer(), request.raw_string(), request.raw_string()
        flags = request.byte() if has_flags else 0
        try:
            self._transaction.set(cluster, proc, *self._attribute(name, text), is_trial=bool(flags & _TRIAL))
        except Refusal as refusal:
            self._transaction.failure = self._transaction.failure or refusal
            if not flags & _UNANSWERED:
                raise
        return [] if flags & _UNANSWERED else [0]

    def _set_where(self, request: Fields, has_flags: bool) -> int:
        constraint, text, name = request.string(), request.raw_string(), request.raw_string()
        flags = request.byte() if has_flags else 0
        self._transaction.weigh(len(constraint))
        selection = Selection(constraint=constraint, mine=bool(flags & _ONLY_MY_JOBS))
        try:
            return self._transaction.edit(selection, *self._attribute(name, text), is_trial=bool(flags & _TRIAL))
        except Refusal as refusal:
            self._transaction.failure = self._transaction.failure or refusal
            raise

    def _take_items(self, request: Fields) -> list[Field]:
        cluster, _flags, items = self._transaction.cluster(request.integer()), request.integer(), request.rest()
        self._transaction.weigh(len(items))
        cluster.items = items
        return [ITEMS_NAME, items.count(b"\n"), 0]

    def _take_digest(self, request: Fields) -> None:
        cluster, limit, _file = self._transaction.cluster(request.integer()), request.integer(), request.string()
        digest = request.string()
        self._transaction.weigh(len(digest))
        cluster.digest, cluster.ad["JobMaterializeLimit"] = digest, limit
