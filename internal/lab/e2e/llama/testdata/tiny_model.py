"""Write a tiny llama-architecture GGUF with random weights.

Its text is noise, but llama.cpp's server loads it, so tests meet a real
server's streaming, usage counts, embeddings and errors with no download.

Usage: python tiny_model.py OUT.gguf   (needs the gguf and numpy packages)
"""

import string
import sys

import gguf
import numpy as np
from numpy.typing import NDArray

WIDTH, HIDDEN, HEADS, LAYERS, CONTEXT = 64, 128, 4, 2, 4096


def main(path: str) -> None:
    special = ["<unk>", "<s>", "</s>"]
    raw_bytes = [f"<0x{b:02X}>" for b in range(256)]
    words = ["▁", *string.ascii_letters, *("▁" + c for c in string.ascii_lowercase)]
    tokens = special + raw_bytes + words
    kind = gguf.TokenType

    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(CONTEXT)
    out.add_embedding_length(WIDTH)
    out.add_feed_forward_length(HIDDEN)
    out.add_block_count(LAYERS)
    out.add_head_count(HEADS)
    out.add_head_count_kv(HEADS)
    out.add_rope_dimension_count(WIDTH // HEADS)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_tokenizer_model("llama")
    out.add_token_list(tokens)
    out.add_token_scores([0.0] * len(tokens))
    out.add_token_types(
        [kind.UNKNOWN, kind.CONTROL, kind.CONTROL]
        + [kind.BYTE] * len(raw_bytes)
        + [kind.NORMAL] * len(words)
    )
    out.add_unk_token_id(0)
    out.add_bos_token_id(1)
    out.add_eos_token_id(2)

    rng = np.random.default_rng(1)

    def weights(*shape: int) -> NDArray[np.float32]:
        return rng.normal(0, 0.5, shape).astype(np.float32)

    # Zero rows keep the model from emitting lone bytes, which are not valid UTF-8.
    head = weights(len(tokens), WIDTH)
    head[: len(special) + len(raw_bytes)] = 0
    ones = np.ones(WIDTH, np.float32)
    out.add_tensor("token_embd.weight", weights(len(tokens), WIDTH))
    out.add_tensor("output_norm.weight", ones)
    out.add_tensor("output.weight", head)
    for n in range(LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            out.add_tensor(f"blk.{n}.{name}.weight", ones)
        for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
            out.add_tensor(f"blk.{n}.{name}.weight", weights(WIDTH, WIDTH))
        for name in ("ffn_gate", "ffn_up"):
            out.add_tensor(f"blk.{n}.{name}.weight", weights(HIDDEN, WIDTH))
        out.add_tensor(f"blk.{n}.ffn_down.weight", weights(WIDTH, HIDDEN))

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])
