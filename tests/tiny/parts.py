"""What the tiny models share."""

import torch
import transformers
from tokenizers import processors

from tests.tiny.text import byte_level_tokenizer

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
VISION = {**SIZES, "image_size": 64, "patch_size": 16, "initializer_range": 0.1}
SQUARE = {"height": 64, "width": 64}
IMAGE_TOKEN = 3


def tokenizer(template="$A", image="<image>", more=(), **options):
    tokens = byte_level_tokenizer(["<pad>", "<s>", "</s>", image, *more])
    tokens.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 1), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokens, pad_token="<pad>", bos_token="<s>", eos_token="</s>", **options
    )


def template(picture):
    return (
        "{% for turn in messages %}<s>{{ turn.role }}\n"
        "{{ turn.content if turn.content is string }}{% for part in turn.content if part is mapping %}"
        f"{{{{ part.text if part.type == 'text' else {picture!r} }}}}"
        "{% endfor %}</s>\n{% endfor %}<s>assistant"
    )


def language(model_type, tokens, **options):
    return {
        **SIZES,
        "model_type": model_type,
        "num_key_value_heads": 2,
        "vocab_size": len(tokens),
        "initializer_range": 0.3,  # large enough for views to differ and for a few tokens to stand out
        "max_position_embeddings": 2048,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        **options,
    }


def create(config, seed):
    torch.manual_seed(seed)
    return transformers.AutoModelForImageTextToText.from_config(config)


def save(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
