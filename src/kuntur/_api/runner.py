"""The program of an Executor's job: `python runner.py CALL RESULT`. It travels with the job, and needs no Kuntur."""

import pickle
import sys
import traceback

import cloudpickle


def _outcome(call_path: str) -> bytes:
    """Two pickles: the text of a traceback, empty after a success, and the exception or the result."""
    try:
        with open(call_path, "rb") as call:
            sys.path += pickle.load(call)
            function, args, kwargs = pickle.load(call)
        return pickle.dumps("") + bytes(cloudpickle.dumps(function(*args, **kwargs)))
    except BaseException as error:
        trace = pickle.dumps(traceback.format_exc())
        try:
            return trace + bytes(cloudpickle.dumps(error))
        except Exception as failure:
            return trace + pickle.dumps(pickle.PicklingError(f"{error!r} could not be sent back: {failure}"))


if __name__ == "__main__":
    # It is there from the start, so that a call that kills Python is not held for a missing output.
    with open(sys.argv[2], "wb") as result:
        result.write(_outcome(sys.argv[1]))
