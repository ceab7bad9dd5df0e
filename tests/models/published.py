"""Models with their published weights, which are downloaded from the Hugging Face hub."""

import functools

import torch
import transformers
from cases import Case
from torch.export import Dim

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GPT2 = "openai-community/gpt2"
RESNET = "microsoft/resnet-50"


def tokens(name, *texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return dict(tokenizer(list(texts), padding=len(texts) > 1, return_tensors="pt"))


def photograph():
    coarse = torch.randn(1, 3, 14, 14)
    return {"pixel_values": torch.nn.functional.interpolate(coarse, 224, mode="bicubic")}


def cases():
    both = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    yield Case(
        "published.minilm",
        functools.partial(transformers.AutoModel.from_pretrained, MINILM),
        lambda: tokens(MINILM, "A short one.", "The kettle is on the stove."),
        dict.fromkeys(("input_ids", "token_type_ids", "attention_mask"), both),
        lambda: tokens(MINILM, "Yes.", "Trains leave on the hour from platform two.", "It rains."),
    )
    yield Case(
        "published.gpt2",
        functools.partial(transformers.AutoModelForCausalLM.from_pretrained, GPT2, use_cache=False),
        lambda: tokens(GPT2, "One two three"),
        {name: {1: Dim.DYNAMIC} for name in ("input_ids", "attention_mask")},
        lambda: tokens(GPT2, "The Eiffel Tower stands in the city of"),
    )
    yield Case(
        "published.resnet50",
        functools.partial(transformers.AutoModelForImageClassification.from_pretrained, RESNET),
        photograph,
    )
