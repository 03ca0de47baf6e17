import torch
import transformers

from tests.tiny import parts

QUERIES = 4
SHARED = {
    "vision_config": parts.VISION,
    "num_query_tokens": QUERIES,
    "image_token_index": parts.IMAGE_TOKEN,
    "initializer_range": 0.3,
}
QFORMER = {**parts.SIZES, "vocab_size": 400, "initializer_range": 0.2}


def finish(folder, seed, config, processor):
    model = parts.create(config, seed)
    torch.nn.init.normal_(model.query_tokens)
    if not config.use_decoder_only_language_model:  # T5 starts out with flat logits that ignore the picture
        torch.nn.init.normal_(model.language_projection.weight, std=2)
        for name, weight in model.language_model.named_parameters():
            if name.endswith((".o.weight", ".wo.weight")):
                torch.nn.init.normal_(weight, std=0.5)
        torch.nn.init.normal_(model.language_model.decoder.final_layer_norm.weight, std=3)
    return parts.save(folder, model, processor)


def blip2(folder, seed, tokenizer, text):
    images = transformers.BlipImageProcessor(size=parts.SQUARE)
    config = transformers.Blip2Config(qformer_config=QFORMER, text_config=text, **SHARED)
    return finish(folder, seed, config, transformers.Blip2Processor(images, tokenizer, QUERIES))


def build_opt(folder, seed=0):
    tokenizer = parts.tokenizer("</s> $A")
    text = parts.language("opt", tokenizer, ffn_dim=64, word_embed_proj_dim=32, init_std=0.3)
    del text["num_key_value_heads"]
    return blip2(folder, seed, tokenizer, text)


def build_t5(folder, seed=0):
    tokenizer = parts.tokenizer("$A </s>")
    text = {
        "model_type": "t5",
        "vocab_size": len(tokenizer),
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 64,
        "num_layers": 2,
        "num_heads": 4,
        "feed_forward_proj": "gated-gelu",
        "decoder_start_token_id": 0,
        "eos_token_id": 2,
    }
    return blip2(folder, seed, tokenizer, text)


def build_instruct(folder, seed=0):
    """As published, its config ends with `<s>`, while its tokenizer both starts and ends with `</s>`."""
    tokenizer, images = parts.tokenizer("</s> $A"), transformers.BlipImageProcessor(size=parts.SQUARE)
    tokenizer.bos_token = "</s>"
    text = parts.language("llama", tokenizer, bos_token_id=0, eos_token_id=1)
    processor = transformers.InstructBlipProcessor(images, tokenizer, parts.tokenizer("<s> $A </s>"), QUERIES)
    config = transformers.InstructBlipConfig(qformer_config=QFORMER, text_config=text, **SHARED)
    return finish(folder, seed, config, processor)
