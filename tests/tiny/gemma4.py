import torch
import transformers

from tests.tiny import parts

TOKENS = {"image_token": "<image>", "boi_token": "<|image>", "eoi_token": "<image|>"}
TOKENS |= {"audio_token": "<|audio|>", "boa_token": "<|audio>", "eoa_token": "<audio|>"}


def build(folder, seed=0):
    """Like E2B, it reuses keys in its last layers, has heads of two widths, and caps its logits."""
    tokenizer = parts.tokenizer(more=[*TOKENS.values()][1:], extra_special_tokens=TOKENS)
    processor = transformers.Gemma4Processor(
        transformers.Gemma4AudioFeatureExtractor(),
        transformers.Gemma4ImageProcessor(patch_size=6, pooling_kernel_size=2, max_soft_tokens=70),
        tokenizer,
        transformers.Gemma4VideoProcessor(),
        parts.template("<image>"),
    )
    heads = {"head_dim": 8, "num_key_value_heads": 4}
    config = transformers.Gemma4Config(
        vision_config={**parts.SIZES, **heads, "patch_size": 6, "pooling_kernel_size": 2},
        text_config=parts.language(
            "gemma4_text",
            tokenizer,
            num_hidden_layers=4,
            layer_types=["sliding_attention", "full_attention"] * 2,
            num_kv_shared_layers=2,
            sliding_window=6,
            head_dim=8,
            global_head_dim=16,
            vocab_size_per_layer_input=len(tokenizer),
            hidden_size_per_layer_input=4,
            final_logit_softcapping=30.0,
        ),
        image_token_id=parts.IMAGE_TOKEN,
    )
    model = parts.create(config, seed)
    torch.nn.init.normal_(model.lm_head.weight, std=0.03)  # tied and larger, it repeats its last token
    torch.nn.init.constant_(model.model.language_model.norm.weight, 10)
    return parts.save(folder, model, processor)
