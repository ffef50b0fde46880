"""Nested state in one safetensors file: its shape as JSON, beside its tensors. Nothing is pickled."""

import json
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch


def is_storable(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_storable, (*value, *value.values())))
    if isinstance(value, list | tuple | deque):
        return all(map(is_storable, value))
    return value is None or isinstance(
        value, bool | int | float | str | np.number | np.ndarray | torch.Tensor
    )


def to_bytes(tree: Any) -> bytes:
    tensors: dict[str, torch.Tensor] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            key = str(len(tensors))
            tensors[key] = torch.as_tensor(value).detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor" if isinstance(value, torch.Tensor) else "array": key}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, deque):
            return {"deque": [encode(list(value)), value.maxlen]}
        if isinstance(value, tuple):
            return {"tuple": encode(list(value))}
        if isinstance(value, list):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.number) else value

    shape = json.dumps(encode(tree))
    return safetensors.torch.save(tensors, {"tree": shape})


def read_tree(path: Path, device: torch.device | str = "cpu") -> Any:
    with safetensors.safe_open(path, "pt") as file:

        def decode(node: Any) -> Any:
            if not isinstance(node, dict):
                return [decode(item) for item in node] if isinstance(node, list) else node
            ((kind, content),) = node.items()
            return {
                "tensor": lambda: file.get_tensor(content).to(device, copy=True),
                "array": lambda: file.get_tensor(content).numpy().copy(),
                "dict": lambda: dict(decode(content)),
                "deque": lambda: deque(*decode(content)),
                "tuple": lambda: tuple(decode(content)),
            }[kind]()

        return decode(json.loads(file.metadata()["tree"]))
