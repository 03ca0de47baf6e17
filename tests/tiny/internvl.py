import transformers

from tests.tiny import parts

TOKENS = {
    "context_image_token": "<IMG_CONTEXT>",
    "start_image_token": "<img>",
    "end_image_token": "</img>",
    "video_token": "<video>",
}


def build(folder, seed=0):
    image, *more = TOKENS.values()
    tokenizer = parts.tokenizer(image=image, more=more, extra_special_tokens=TOKENS)
    images = transformers.GotOcr2ImageProcessor(size=parts.SQUARE, max_patches=4)
    videos, template = transformers.InternVLVideoProcessor(), parts.template(f"{image}\n")
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}  # dynamic, as published
    config = transformers.InternVLConfig(
        vision_config={**parts.VISION, "layer_scale_init_value": 1.0},
        text_config=parts.language("qwen2", tokenizer, rope_parameters=rope),
        image_token_id=parts.IMAGE_TOKEN,
        image_seq_length=4,
        tie_word_embeddings=False,
    )
    processor = transformers.InternVLProcessor(images, tokenizer, videos, 4, template)
    return parts.save(folder, parts.create(config, seed), processor)
