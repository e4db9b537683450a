"""One contestant on one core. It takes commands on standard input, so that rounds can interleave.

`{"job": "module:function", ...}` calls that function with the other keys. It returns the function
to be timed, or None if it has no such work. `{"seconds": 1}` repeats that for at least so long.
"""

import json
import os
import pkgutil
import sys
import time
from pathlib import Path

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # what a library prints is no answer


def labelling(model, texts):
    """The job of rnnlab's predictor, in any release, on a JSON file of raw texts."""
    import pipeline

    classifier, texts = pipeline.load(model), json.loads(Path(texts).read_bytes())
    return lambda: classifier.predict_proba(texts)


for line in sys.stdin:
    command = json.loads(line)
    if "job" in command:
        if run := pkgutil.resolve_name(command.pop("job"))(**command):
            run()
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        answer = run and {"start": time.process_time(), "megabytes": int(peak) / 1024}
    else:
        began, passes = time.perf_counter(), 0
        while time.perf_counter() - began < command["seconds"]:
            run()
            passes += 1
        answer = {"seconds": (time.perf_counter() - began) / passes}
    print(json.dumps(answer), file=answers, flush=True)
