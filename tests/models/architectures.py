"""Architectures of `transformers`, from tiny configurations with random weights."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import transformers
from cases import Case
from torch.export import Dim

WORDS = 50
ENCODER = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
TEXT = ENCODER | {"vocab_size": WORDS, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8, "use_cache": False}
SLIDING = DECODER | {"num_hidden_layers": 2, "sliding_window": 4}
EXPERTS = DECODER | {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
LATENT = EXPERTS | {
    "num_key_value_heads": 4,
    "first_k_dense_replace": 0,
    "n_routed_experts": 8,
    "n_group": 2,
    "topk_group": 1,
    "kv_lora_rank": 8,
    "q_lora_rank": 8,
    "qk_rope_head_dim": 8,
}
GATED_DELTA = EXPERTS | {
    "num_experts": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
}
NO_CACHE = TEXT | {"use_cache": False}
BOTH_SIDES = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
}
TRANSLATOR = BOTH_SIDES | {"vocab_size": WORDS, "pad_token_id": 1, "use_cache": False}
VISION = ENCODER | {"image_size": 32, "patch_size": 8}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
BACKBONE = RESNET | {"model_type": "resnet"}
WAVE = ENCODER | {
    "conv_dim": [16, 16],
    "conv_stride": [5, 2],
    "conv_kernel": [10, 3],
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}

DYNAMIC_SHAPES = {
    "input_ids": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC},
    "attention_mask": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC},
    "decoder_input_ids": {0: Dim.DYNAMIC},
    "pixel_values": {0: Dim.DYNAMIC},
    "input_values": {0: Dim.DYNAMIC},
}


def text(batch=2, length=12):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1, -3:] = 0
    return {"input_ids": torch.randint(3, WORDS, (batch, length)), "attention_mask": mask}


def unpadded_text(batch=2, length=12):
    return {"input_ids": text(batch, length)["input_ids"]}


def two_texts(batch=2, length=12):
    return text(batch, length) | {"decoder_input_ids": torch.randint(3, WORDS, (batch, 5))}


def images(batch=2, _length=None):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def captioned_images():
    return text() | images()


def sound(batch=2, _length=None):
    return {"input_values": torch.randn(batch, 200)}


def transcribed_sound():
    words = torch.randint(3, WORDS, (2, 5))
    return {"input_features": torch.randn(2, 10, 24), "decoder_input_ids": words}


@dataclass
class Architecture:
    model_type: str
    auto_class: str
    make_inputs: Callable
    config: dict = field(default_factory=dict)
    is_dynamic: bool = False  # in its batch size, and a text in its length too


def causal(model_type, config, **more):
    return Architecture(model_type, "AutoModelForCausalLM", text, config, **more)


def encoder(model_type, config=TEXT, **more):
    return Architecture(model_type, "AutoModel", text, config, **more)


def translator(model_type, config, **more):
    return Architecture(model_type, "AutoModelForSeq2SeqLM", two_texts, config, **more)


def classifier(model_type, config, **more):
    return Architecture(model_type, "AutoModelForImageClassification", images, config, **more)


ARCHITECTURES = [
    causal("llama", DECODER, is_dynamic=True),
    causal("qwen3", DECODER),
    causal("gemma2", SLIDING),
    causal("mistral", DECODER | {"sliding_window": 4}, is_dynamic=True),
    causal("phi", DECODER),
    causal("gpt_neox", NO_CACHE),
    causal("gptj", NO_CACHE | {"rotary_dim": 4}),
    causal("opt", NO_CACHE | {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    causal("bloom", NO_CACHE, is_dynamic=True),
    causal("falcon", NO_CACHE | {"alibi": True}),
    causal("mixtral", DECODER | {"num_local_experts": 4}),
    causal("gpt_oss", SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    Architecture("mamba", "AutoModelForCausalLM", unpadded_text, NO_CACHE),
    causal("deepseek_v3", LATENT),
    causal("qwen3_next", GATED_DELTA),
    causal("mamba2", NO_CACHE | {"num_heads": 8, "head_dim": 8, "n_groups": 2, "chunk_size": 8}),
    encoder("roberta", is_dynamic=True),
    encoder("distilbert", TEXT | {"hidden_dim": 48}),
    encoder("mpnet", is_dynamic=True),
    encoder("modernbert", TEXT | {"num_hidden_layers": 2, "local_attention": 4}),
    encoder(
        "deberta-v2",
        TEXT | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    ),
    translator(
        "t5",
        NO_CACHE | {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 1},
        is_dynamic=True,
    ),
    translator("bart", TRANSLATOR),
    Architecture(
        "whisper",
        "AutoModelForSpeechSeq2Seq",
        transcribed_sound,
        TRANSLATOR | {"num_mel_bins": 10, "max_source_positions": 12},
    ),
    Architecture("wav2vec2", "AutoModelForCTC", sound, WAVE, is_dynamic=True),
    Architecture("wavlm", "AutoModel", sound, WAVE),
    classifier("vit", VISION, is_dynamic=True),
    classifier("dinov2", VISION | {"image_size": 48}),
    classifier("beit", VISION | {"use_relative_position_bias": True}),
    classifier("swin", SWIN),
    classifier("swinv2", SWIN),
    classifier("convnextv2", RESNET | {"num_stages": 2}, is_dynamic=True),
    classifier("mobilenet_v2", {"depth_multiplier": 0.25}),
    classifier(
        "efficientnet",
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
    ),
    Architecture(
        "clip", "AutoModel", captioned_images, {"text_config": TEXT, "vision_config": VISION}
    ),
    Architecture(
        "siglip", "AutoModel", captioned_images, {"text_config": TEXT, "vision_config": VISION}
    ),
    Architecture(
        "segformer",
        "AutoModelForSemanticSegmentation",
        images,
        {
            "num_encoder_blocks": 2,
            "depths": [1, 1],
            "hidden_sizes": [8, 16],
            "decoder_hidden_size": 16,
        },
    ),
    Architecture(
        "detr",
        "AutoModelForObjectDetection",
        images,
        BOTH_SIDES | {"num_queries": 4, "backbone_config": BACKBONE},
    ),
    Architecture(
        "deformable_detr",
        "AutoModel",
        images,
        BOTH_SIDES | {"num_feature_levels": 2, "num_queries": 4, "backbone_config": BACKBONE},
    ),
]


def make_model(architecture, attention):
    config = transformers.AutoConfig.for_model(architecture.model_type, **architecture.config)
    auto_class = getattr(transformers, architecture.auto_class)
    model = auto_class.from_config(config, attn_implementation=attention)
    # Biases start at 0 and weights near it, which would hide a wrong operator.
    for parameter in model.parameters():
        fan_in = parameter[0].numel() if parameter.dim() > 1 else 25
        parameter.add_(torch.randn_like(parameter) / fan_in**0.5)
    return model


def cases():
    for each in ARCHITECTURES:
        model_class = transformers.MODEL_MAPPING[transformers.CONFIG_MAPPING[each.model_type]]
        has_sdpa = model_class._supports_sdpa and "backbone_config" not in each.config
        for attention in ("eager", "sdpa") if has_sdpa else ("eager",):
            make = functools.partial(make_model, each, attention)
            case = Case(f"{each.model_type}.{attention}", make, each.make_inputs)
            if each.is_dynamic:
                case.dynamic_shapes = DYNAMIC_SHAPES
                case.make_other_inputs = functools.partial(each.make_inputs, 3, 17)
            yield case
