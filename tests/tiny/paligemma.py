import torch
import transformers

from tests.tiny import parts

# PaliGemma 2's language model caps its attention scores, which SDPA cannot do, and has sliding windows.
GEMMA2 = {
    "model_type": "gemma2",
    "attn_logit_softcapping": 2.0,
    "query_pre_attn_scalar": 8,
    "sliding_window": 6,
}


def build(folder, seed=0, **language):
    images = transformers.SiglipImageProcessor(size=parts.SQUARE)
    images.image_seq_length = 16
    processor = transformers.PaliGemmaProcessor(images, parts.tokenizer())
    config = transformers.PaliGemmaConfig(
        vision_config={**parts.VISION, "model_type": "siglip_vision_model", "vision_use_head": False},
        text_config=parts.language("gemma", processor.tokenizer, head_dim=8, initializer_range=0.5)
        | language,
        image_token_index=parts.IMAGE_TOKEN,
        projection_dim=32,
        hidden_size=32,
    )
    model = parts.create(config, seed)
    if language:  # Gemma 2 normalises each branch, so with large tied embeddings it repeats its last token
        torch.nn.init.normal_(model.lm_head.weight, std=0.03)
        torch.nn.init.constant_(model.model.language_model.norm.weight, 10)
    return parts.save(folder, model, processor)
