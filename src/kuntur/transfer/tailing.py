"""The worker's end of condor_tail."""

import asyncio
import os
from contextlib import closing, suppress

from kuntur.protocol.files import ReadTails, Tailed, Tails
from kuntur.protocol.frames import frame
from kuntur.protocol.message import Message, Refusal, Refused, pack, unpack
from kuntur.protocol.stream import read_message
from kuntur.transfer.files import is_plain, shown
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.plan import Plan
from kuntur.transfer.tasks import Tail

_MOST_BYTES = 8 * 2**20


async def answer_tails(
    plan: Plan, helpers: Helpers, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Answer until the user hangs up or the job's sandbox has gone."""
    with closing(writer), suppress(EOFError):
        while True:
            request = unpack(await read_message(reader))
            if not isinstance(request, ReadTails) or not os.path.isdir(plan.scratch):
                return
            reply: Message
            try:
                task = _task(plan, request)
                async with helpers.line(plan.account) as line:
                    reply = Tails(await line.perform(task, list[Tailed]))
            except Refusal as refusal:
                reply = Refused(str(refusal), refusal.code)
            writer.write(frame(pack(reply)))
            await writer.drain()


def _task(plan: Plan, request: ReadTails) -> Tail:
    paths = [os.fsencode(plan.stdout)] * request.stdout + [os.fsencode(plan.stderr)] * request.stderr
    for name in map(os.path.normpath, request.names):
        if not is_plain(name):
            raise Refusal(f"{shown(name)} is not within the job's working directory.")
        paths.append(os.path.join(os.fsencode(plan.cwd), name))
    if not 0 <= request.most_bytes * len(paths) <= _MOST_BYTES:
        raise Refusal(f"A tail is at most {_MOST_BYTES} bytes, over all its files.")
    offsets = request.offsets if len(request.offsets) == len(paths) else [0] * len(paths)
    return Tail(paths, offsets, request.most_bytes)
