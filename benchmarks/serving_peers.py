"""The servers that Elver's is timed against.

MLServer needs an environment of its own, with `mlserver`, `mlserver-lightgbm` and, for its
workers, `uvloop<0.22`; put its `mlserver` on PATH.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np
import pandas as pd
import psutil

from elver.proto import inference
from tests.servers import eventually, free_port

from .harness import Call, installed

EEL = {"response": "Angaus", "tree_complexity": 5, "learning_rate": 0.005, "trees": 1050}
INFER = "/inference.GRPCInferenceService/ModelInfer"


class Peer(NamedTuple):
    channel: grpc.Channel
    address: str
    url: str
    matrix: np.ndarray

    def request(self, rows: int) -> Any:
        tensor = {"name": "x", "datatype": "FP64", "shape": self.matrix[:rows].shape}
        raw = [self.matrix[:rows].tobytes()]
        return inference.message(
            "ModelInferRequest", model_name="eel", inputs=[tensor], raw_input_contents=raw
        )

    def infer(self, rows: int) -> Call:
        """A call for so many rows, once the server answers it."""
        request, reply = self.request(rows), inference.message("ModelInferResponse")
        call = self.channel.unary_unary(INFER, type(request).SerializeToString, reply.FromString)
        eventually(lambda: call.future(request).code() == grpc.StatusCode.OK)
        return lambda: call(request)


def mlserver_release() -> str | None:
    if not (shutil.which("mlserver") and installed("lightgbm")):
        return None
    return subprocess.check_output(["mlserver", "--version"], text=True).split()[-1]


@contextmanager
def channel_to(command: list[Any], address: str, **popen: Any) -> Iterator[grpc.Channel]:
    with subprocess.Popen(command, **popen) as process, grpc.insecure_channel(address) as channel:
        try:
            grpc.channel_ready_future(channel).result(120)
            yield channel
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()


@contextmanager
def mlserver(folder: Path, surveys: pd.DataFrame, threads: int, workers: int = 0) -> Iterator[Peer]:
    """It serves a LightGBM model like the eel's, with no access log or metrics."""
    import lightgbm

    predictors = surveys.drop(columns="Angaus")
    matrix = predictors.assign(Method=pd.factorize(predictors.Method)[0]).to_numpy(float)
    like_ours = {"objective": "binary", "num_leaves": 6, "learning_rate": 0.005, "verbose": -1}
    like_ours |= {"bagging_fraction": 0.5, "bagging_freq": 1, "min_data_in_leaf": 10}
    classes = [predictors.columns.get_loc("Method")]
    data = lightgbm.Dataset(matrix, surveys.Angaus, categorical_feature=classes)
    folder.mkdir()
    lightgbm.train(like_ours, data, EEL["trees"]).save_model(folder / "model.bst")
    port, http_port = free_port(), free_port()
    files = {
        "settings.json": {"host": "127.0.0.1", "grpc_port": port, "http_port": http_port}
        | {"parallel_workers": workers, "debug": False, "metrics_endpoint": None},
        "model-settings.json": {"name": "eel", "implementation": "mlserver_lightgbm.LightGBMModel"}
        | {"parameters": {"uri": "model.bst"}},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    command, address = ["mlserver", "start", folder], f"127.0.0.1:{port}"
    with channel_to(command, address, env=environment, **quiet) as channel:
        peer = Peer(channel, address, f"http://127.0.0.1:{http_port}", matrix)
        peer.infer(1)
        yield peer
