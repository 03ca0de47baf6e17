import transformers

from tests.tiny import parts


def build(folder, seed=0):
    images = transformers.SiglipImageProcessor(size=parts.SQUARE)
    images.image_seq_length = 16
    processor = transformers.PaliGemmaProcessor(images, parts.tokenizer())
    config = transformers.PaliGemmaConfig(
        vision_config={**parts.VISION, "model_type": "siglip_vision_model", "vision_use_head": False},
        text_config=parts.language("gemma", processor.tokenizer, head_dim=8, initializer_range=0.5),
        image_token_index=parts.IMAGE_TOKEN,
        projection_dim=32,
        hidden_size=32,
    )
    return parts.save(folder, parts.create(config, seed), processor)
