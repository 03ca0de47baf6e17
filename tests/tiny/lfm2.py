import transformers

from tests.tiny import parts

MARKS = ["<|image_start|>", "<|image_end|>", "<|img_thumbnail|>"]


def build(folder, seed=0):
    """As published, its first layer is a convolution."""
    tokenizer = parts.tokenizer(more=MARKS)
    sizes = {"encoder_patch_size": 8, "tile_size": 48, "min_image_tokens": 4, "max_image_tokens": 20}
    images = transformers.Lfm2VlImageProcessor(**sizes, max_tiles=6)
    layers = {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention", "conv", "full_attention"]}
    config = transformers.Lfm2VlConfig(
        vision_config={
            **parts.SIZES,
            "model_type": "siglip2_vision_model",
            "patch_size": 8,
            "num_patches": 16,
            "vision_use_head": False,
        },
        text_config=parts.language("lfm2", tokenizer, **layers, block_auto_adjust_ff_dim=False),
        image_token_id=parts.IMAGE_TOKEN,
        projector_hidden_size=32,
    )
    processor = transformers.Lfm2VlProcessor(images, tokenizer, parts.template("<image>"))
    return parts.save(folder, parts.create(config, seed), processor)
