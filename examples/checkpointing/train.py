#!/usr/bin/env python3
"""A pretend training job that keeps gpufleet's checkpoint contract, on Slurm or Kubernetes.

When asked, it saves its state in FOLDER and then writes FOLDER/gpufleet-checkpoint.json, with the request's token
and the SHA-256 of each file. Whenever it starts, it goes on from the checkpoint that this manifest names.
"""

import argparse
import hashlib
import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

MANIFEST = "gpufleet-checkpoint.json"


def write_durably(path, data):
    """Another host sees the whole file or none of it."""
    draft = path.with_name(f"{path.name}.part")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def save(folder, step, token):
    # Each checkpoint has its own name and the manifest comes last, so a crash leaves the previous one usable.
    name, data = f"step-{step}.json", json.dumps({"step": step}).encode()
    write_durably(folder / name, data)
    manifest = {"token": token, "files": {name: hashlib.sha256(data).hexdigest()}}
    write_durably(folder / MANIFEST, json.dumps(manifest).encode())
    print(f"Saved step {step}", flush=True)


def last_step(folder):
    if not (folder / MANIFEST).exists():
        return 0
    (name,) = json.loads((folder / MANIFEST).read_text())["files"]
    return json.loads((folder / name).read_text())["step"]


def slurm_token():
    """gpufleet puts the token in the job's AdminComment before it sends the signal."""
    command = ["squeue", "--noheader", f"--jobs={os.environ['SLURM_JOB_ID']}", "--Format=JobID:0 ,admin_comment:0"]
    # A controller that does not answer must not end the training.
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.search(rf"^{os.environ['SLURM_JOB_ID']} .*gpufleet-checkpoint=(\S+)", listed, re.MULTILINE)
    return found[1] if found else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that every node can reach")
    parser.add_argument("--steps", type=int, default=36000)
    parser.add_argument("--request-file", type=Path, help="on Kubernetes, the downward API file with the token")
    options = parser.parse_args()

    signalled = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: signalled.set())
    options.folder.mkdir(parents=True, exist_ok=True)
    start, token, answered = last_step(options.folder), "", ""
    print(f"Starting from step {start}", flush=True)

    for step in range(start + 1, options.steps + 1):
        time.sleep(0.1)  # The training step.
        if options.request_file:
            token = options.request_file.read_text().strip()
        elif signalled.is_set():
            signalled.clear()
            token = slurm_token()
        if token and token != answered:
            save(options.folder, step, token)
            answered = token


if __name__ == "__main__":
    main()
