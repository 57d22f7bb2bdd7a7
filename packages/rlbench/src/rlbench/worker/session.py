"""A worker's life, from its brief to its exit."""

import atexit
import faulthandler
import json
import os
import random
import sys
from pathlib import Path
from typing import NoReturn

from .garbage import postpone_collection
from .imports import OwnCode
from .libraries import ImportLog
from .tracing import Tracer


def run(brief_file: str, channel: int) -> NoReturn:
    faulthandler.enable()
    postpone_collection()
    brief = json.loads(Path(brief_file).read_bytes())
    sys.dont_write_bytecode = brief["in_place"]
    own_code = OwnCode(**brief["imports"])
    tracer = None
    if brief["trace"]:
        tracer = Tracer(brief["trace"], own_code.places())
        tracer.include_children()
    import_log = ImportLog(own_code.places())
    if brief["watches_reads"]:
        import_log.watch_reads()
    sys.meta_path[:0] = [import_log, own_code]

    import pytest
    import pytest_benchmark.plugin

    from .channel import Channel
    from .meters import meter
    from .plugin import Plugin

    if tracer and brief["traces_collection"]:
        tracer.start()
    # It would run git at every start, to name a file that is never saved.
    vars(pytest_benchmark.plugin)["get_tag"] = lambda *_: "rlbench"
    random.seed(0)
    plugin = Plugin(Channel(channel), own_code, import_log, meter(brief["meter"], own_code.folder), tracer)
    status = pytest.main(brief["pytest"], plugins=[plugin])
    # Unloading a large library can take longer than measuring did.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)
