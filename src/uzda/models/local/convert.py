"""Turns safetensors of the SmolLM family into a quantised GGUF file, without torch."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray
from rich.progress import Progress

from uzda.models.weights import DTYPES, tensors_in, widened
from uzda.types import ModelError

SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
SMALL = 10**9  # under this many weights, four bits ruin a model


class Settings(NamedTuple):
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    chat: dict[str, Any]


def check(repo: str, *files: Path) -> Settings:
    """Read the `SETTINGS` files, and refuse any model that `convert` would get wrong."""
    config, tokenizer, chat = settings = Settings(*(json.loads(file.read_bytes()) for file in files))
    # llama.cpp does not read a pre-tokeniser's rules: it knows each by name, and "smollm" means exactly this.
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    splits = [(step["type"], step.get("individual_digits") or step.get("use_regex")) for step in steps]
    needs = {
        "architecture": config.get("architectures") == ["LlamaForCausalLM"] and config.get("hidden_act") == "silu",
        "position encoding": "rope_theta" in config and not any(map(config.get, ("rope_scaling", "rope_interleaved"))),
        "weight format": not any(map(config.get, ("quantization_config", "attention_bias", "mlp_bias"))),
        "tokeniser": splits == [("Digits", True), ("ByteLevel", True)]
        and not any(step.get("add_prefix_space") for step in steps)
        and tokenizer["model"].get("type") == "BPE"
        and not (tokenizer["model"].get("ignore_merges") or tokenizer.get("normalizer"))
        and (tokenizer.get("post_processor") or {}).get("type") in (None, "ByteLevel"),
        "chat template": isinstance(chat.get("chat_template"), str) and isinstance(config.get("eos_token_id"), int),
    }
    for what, met in needs.items():
        if not met:
            raise _refusal(repo, what)
    return settings


def convert(repo: str, settings: Settings, files: list[Path], target: Path, progress: Progress) -> Path:
    config = settings.config
    heads = {"attn_q": config["num_attention_heads"]}
    heads["attn_k"] = config.get("num_key_value_heads") or heads["attn_q"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = [tensor for file in files for tensor in tensors_in(file)]
    small = sum(math.prod(tensor.shape) for tensor in tensors) < SMALL
    with closing(gguf.GGUFWriter(target, "llama")) as writer, ThreadPoolExecutor(4) as pool:
        _describe(writer, settings, heads["attn_k"])
        plan = []
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight",))
            if name is None or tensor.dtype not in DTYPES or tensor.shape[-1] % 32:
                raise _refusal(repo, f"tensor {tensor.name}")
            # The vocabulary's matrices, outside the blocks, suffer most from four bits.
            kind = Kind.F32 if len(tensor.shape) == 1 else Kind.Q8_0 if small or name[:4] != "blk." else Kind.Q4_0
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
            plan.append((tensor, kind, heads.get(name.split(".")[-2]), size))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        task = progress.add_task("Converting", total=sum(size for *_, size in plan))
        for tensor, kind, count, size in plan:
            rows = tensor.stored()
            if count:  # the hub's layout rotates the two halves of a head; llama.cpp rotates neighbouring pairs
                rows = rows.reshape(count, 2, -1, tensor.shape[-1]).swapaxes(1, 2)
            blocks = rows.reshape(-1, 32)
            # Pieces that fit the processor's cache convert faster than a whole tensor, and in less memory.
            pieces = np.array_split(blocks, math.ceil(len(blocks) / 8192))
            writer.write_tensor_data(np.concatenate(list(pool.map(partial(_quantise, kind), pieces))))
            progress.advance(task, size)
    return target


def _refusal(repo: str, what: str) -> ModelError:
    return ModelError(f"Cannot convert {repo}: its {what} is not supported. Name a GGUF build of it instead.")


def _quantise(kind: Kind, blocks: NDArray[Any]) -> NDArray[Any]:
    # gguf loops in Python over groups of 16 rows, so give it one long row.
    return gguf.quantize(widened(blocks).reshape(1, -1), kind).ravel()


def _describe(writer: gguf.GGUFWriter, settings: Settings, kv_heads: int) -> None:
    config, tokenizer, chat = settings
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"], gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    rows = [tokens.get(id, (f"[PAD{id}]", gguf.TokenType.UNUSED)) for id in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in rows])
    writer.add_token_types([kind for _, kind in rows])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
