"""fetch_minilm.py REPOSITORY FOLDER: download a MiniLM embedding model and convert it to FOLDER/model.gguf.

Ollama's own import refuses these models.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

FILES = ("config.json", "vocab.txt", "model.safetensors")
Json = dict[str, Any]


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])


def is_special(token: str) -> bool:
    return token.startswith("[") and token.endswith("]")


def respelled(token: str) -> str:
    """WordPiece marks a word's continuation, and GGUF its start."""
    if is_special(token):
        return token
    return token.removeprefix("##") if token.startswith("##") else "\u2581" + token


def add_tokenizer(writer: gguf.GGUFWriter, tokens: list[str]) -> None:
    writer.add_tokenizer_model("bert")
    writer.add_token_list([respelled(token) for token in tokens])
    writer.add_token_types([gguf.TokenType.CONTROL if is_special(each) else gguf.TokenType.NORMAL for each in tokens])
    writer.add_pad_token_id(tokens.index("[PAD]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_eos_token_id(tokens.index("[SEP]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_mask_token_id(tokens.index("[MASK]"))


def add_tensors(writer: gguf.GGUFWriter, file: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in load_file(file).items():
        # A sentence's vector is the mean of its tokens', so BERT's own pooler has no part in it.
        if not name.startswith("pooler") and (target := names.get_name(name, try_suffixes=(".weight", ".bias"))):
            writer.add_tensor(target, tensor.astype(np.float32))


def main(repository: str, folder: Path) -> None:
    for name in FILES:
        hf_hub_download(repository, name, local_dir=folder)
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(folder / "model.gguf", "bert")
    writer.add_name(repository)
    add_architecture(writer, config)
    add_tokenizer(writer, (folder / "vocab.txt").read_text(encoding="utf-8").split("\n")[: config["vocab_size"]])
    add_tensors(writer, folder / "model.safetensors", config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
