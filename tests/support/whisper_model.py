"""Conversion of OpenAI's published Whisper weights to a faster-whisper model, without PyTorch."""

import json
import shutil
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

TIMESTAMP_STEP_SECONDS = 0.02


def convert_whisper_model(repository, output_directory):
    """Download a Hugging Face `repository`, and save it as an int8 model in the new `output_directory`."""
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
    layer_count = config["encoder_layers"]
    head_count = config["encoder_attention_heads"]
    spec = WhisperSpec(layer_count, head_count, layer_count, head_count)
    load_weights(spec, load_file(hf_hub_download(repository, "model.safetensors")))

    output_directory.mkdir()
    shutil.copy(hf_hub_download(repository, "tokenizer.json"), output_directory)
    token_ids = Tokenizer.from_file(str(output_directory / "tokenizer.json")).get_vocab()
    tokens = sorted(token_ids, key=token_ids.get)
    timestamp_tokens = [
        f"<|{TIMESTAMP_STEP_SECONDS * index:.2f}|>" for index in range(config["vocab_size"] - len(tokens))
    ]
    spec.register_vocabulary(tokens + timestamp_tokens)
    spec.config.suppress_ids = config["suppress_tokens"]
    spec.config.suppress_ids_begin = config["begin_suppress_tokens"]
    spec.config.lang_ids = list(range(token_ids["<|en|>"], token_ids["<|translate|>"]))
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(output_directory))
    return output_directory


def load_weights(spec, weights):
    """Set the tensors of the CTranslate2 `spec` from `weights`, which has Transformers' names."""

    def load_linear(layer, prefix, *names):
        matrices = [weights[f"model.{prefix}.{name}.weight"] for name in names]
        zero_bias = np.zeros(len(matrices[0]), np.float32)
        layer.weight = np.concatenate(matrices)
        layer.bias = np.concatenate([weights.get(f"model.{prefix}.{name}.bias", zero_bias) for name in names])

    def load_layer_norm(layer, prefix):
        layer.gamma = weights[f"model.{prefix}.weight"]
        layer.beta = weights[f"model.{prefix}.bias"]

    def load_attention(attention, prefix, *fused_projections):
        load_layer_norm(attention.layer_norm, f"{prefix}_layer_norm")
        for layer, projections in zip(attention.linear, [*fused_projections, ["out"]], strict=True):
            load_linear(layer, prefix, *(f"{projection}_proj" for projection in projections))

    for stack_name in ("encoder", "decoder"):
        stack = getattr(spec, stack_name)
        stack.position_encodings.encodings = weights[f"model.{stack_name}.embed_positions.weight"]
        load_layer_norm(stack.layer_norm, f"{stack_name}.layer_norm")
        for index, layer in enumerate(stack.layer):
            prefix = f"{stack_name}.layers.{index}"
            load_attention(layer.self_attention, f"{prefix}.self_attn", "qkv")
            load_layer_norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
            load_linear(layer.ffn.linear_0, prefix, "fc1")
            load_linear(layer.ffn.linear_1, prefix, "fc2")
            if stack_name == "decoder":
                load_attention(layer.attention, f"{prefix}.encoder_attn", "q", "kv")
    load_linear(spec.encoder.conv1, "encoder", "conv1")
    load_linear(spec.encoder.conv2, "encoder", "conv2")
    token_embeddings = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.embeddings.weight = token_embeddings
    spec.decoder.projection.weight = token_embeddings
