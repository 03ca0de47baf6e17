import transformers

from tests.tiny import parts

TEMPLATE = parts.template("<|vision_start|><|image_pad|><|vision_end|>")


def build(folder, seed=0):
    tokenizer = parts.tokenizer(
        image="<|image_pad|>", more=["<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    )
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 168**2})
    processor = transformers.Qwen2_5_VLProcessor(
        images, tokenizer, transformers.Qwen2VLVideoProcessor(), TEMPLATE
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    config = transformers.Qwen2_5_VLConfig(
        vision_config={
            "depth": 2,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 4,
            "out_hidden_size": 32,
            "window_size": 56,  # several windows even in a small picture
            "fullatt_block_indexes": [1],
            "initializer_range": 0.1,
        },
        text_config=parts.language("qwen2_5_vl_text", tokenizer, rope_parameters=rope),
        image_token_id=parts.IMAGE_TOKEN,
        video_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
    )
    model = parts.create(config, seed)
    model.generation_config.eos_token_id = [2, 0]  # as published: the end of a turn, and the padding
    return parts.save(folder, model, processor)
