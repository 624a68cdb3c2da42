"""Turns a BERT or XLM-R encoder, as its makers publish it, into an 8-bit ONNX graph, without torch.

The vocabulary's table is most of such a model. It stays out of the graph, in a file that is mapped and not loaded.
"""

import json
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, save

from uzda.models.weights import DTYPES, tensors_in, widened
from uzda.types import Json, ModelError

_POOLING = "1_Pooling/config.json"
_HEADS = (["classifier.dense", "classifier.out_proj"], ["pooler.dense", "classifier"])


def build(name: str, files: Collection[str], get: Callable[[str], Path], target: Path) -> Path:
    config = json.loads(get("config.json").read_bytes()) if "config.json" in files else {}
    tagger = config.get("architectures") == ["BertForTokenClassification"]
    kept = ("vocab.txt", "config.json") if tagger else ("tokenizer.json",)
    if missing := [file for file in ("config.json", *kept, "model.safetensors") if file not in files]:
        raise ModelError(f"{name} has no {missing[0]}. Name a sentence-transformers model in safetensors.")
    pooling = json.loads(get(_POOLING).read_bytes()) if _POOLING in files else {"pooling_mode_mean_tokens": True}
    modes = [key for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
    if (
        config.get("model_type") not in ("bert", "xlm-roberta", "roberta")
        or (config.get("hidden_act"), config.get("position_embedding_type", "absolute")) != ("gelu", "absolute")
        or modes not in (["pooling_mode_cls_token"], ["pooling_mode_mean_tokens"])
        or any("_Dense/" in file for file in files)
    ):
        raise ModelError(f"Cannot run {name}: it is not a plain BERT or XLM-R encoder. Serve it, and name the server.")
    graph = _Graph(get("model.safetensors"), config)
    target.mkdir(parents=True, exist_ok=True)
    save(graph.model(first_token=modes == ["pooling_mode_cls_token"], tagger=tagger), target / "model.onnx")
    np.save(target / "words.npy", graph.weight("embeddings.word_embeddings.weight").astype(np.float16))
    first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    places = graph.weight("embeddings.position_embeddings.weight")[first : first + 512]
    np.save(target / "places.npy", graph.weight("embeddings.token_type_embeddings.weight")[:, None] + places)
    for file in kept:
        shutil.copyfile(get(file), target / file)
    return target


class _Graph:
    """It takes one text at a time: there is no padding to pay for, and no text's result depends on another's."""

    def __init__(self, file: Path, config: Json) -> None:
        self.config = config
        self.tensors = {
            it.name.removeprefix("bert.").removeprefix("roberta."): it for it in tensors_in(file) if it.dtype in DTYPES
        }
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def weight(self, name: str) -> NDArray[np.float32]:
        return widened(self.tensors[name].stored())

    def node(self, op: str, *inputs: str | NDArray[Any], domain: str = "", **attributes: Any) -> str:
        names = []
        for it in inputs:
            if not isinstance(it, str):
                self.constants.append(numpy_helper.from_array(it, f"c{len(self.constants)}"))
            names.append(it if isinstance(it, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(op, names, [out := f"n{len(self.nodes)}"], domain=domain, **attributes))
        return out

    def linear(self, x: str, name: str) -> str:
        matrix = self.weight(f"{name}.weight").T
        # Seven bits, as processors without VNNI would overflow with eight.
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-9) / 63
        whole, bias = np.rint(matrix / scale).astype(np.int8), self.weight(f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", x, whole, scale, "", bias, domain="com.microsoft")

    def normed(self, x: str, name: str) -> str:
        scale, shift = self.weight(f"{name}.LayerNorm.weight"), self.weight(f"{name}.LayerNorm.bias")
        return self.node("LayerNormalization", x, scale, shift, epsilon=self.config["layer_norm_eps"])

    def layer(self, x: str, at: str) -> str:
        parts = (self.linear(x, f"{at}.attention.self.{part}") for part in ("query", "key", "value"))
        y = self.node(
            "MultiHeadAttention", *parts, domain="com.microsoft", num_heads=self.config["num_attention_heads"]
        )
        x = self.normed(self.node("Add", x, self.linear(y, f"{at}.attention.output.dense")), f"{at}.attention.output")
        y = self.node("Gelu", self.linear(x, f"{at}.intermediate.dense"), domain="com.microsoft")
        return self.normed(self.node("Add", x, self.linear(y, f"{at}.output.dense")), f"{at}.output")

    def model(self, *, first_token: bool, tagger: bool) -> Any:
        x = self.normed("embedded", "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        head = next((names for names in _HEADS if f"{names[1]}.weight" in self.tensors), [])
        if tagger:  # scores for every token
            x = self.node("MatMul", x, self.weight("classifier.weight").T)
            x, head = self.node("Add", x, self.weight("classifier.bias")), []
        elif head or first_token:
            x = self.node("Gather", x, np.array(0), axis=1)
        else:
            x = self.node("ReduceMean", x, axes=[1], keepdims=0)
        for name in head:  # a reranker, which gives one score
            x = self.node("Gemm", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), transB=1)
            x = self.node("Tanh", x) if name == head[0] else x
        given = helper.make_tensor_value_info("embedded", TensorProto.FLOAT, [1, "tokens", self.config["hidden_size"]])
        made = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "encoder", [given], [made], self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)
