import transformers

from tests.tiny import parts

TEMPLATE = parts.template("<|vision_start|><|image_pad|><|vision_end|>")
THINKING = "{{ '<think>' if enable_thinking is not false }}"
RECURRENT = {
    "vocab_size": 360,  # its tokenizer class adds a token when it is loaded
    "num_hidden_layers": 4,
    "layer_types": ["linear_attention", "full_attention"] * 2,
    "head_dim": 32,  # a quarter of it is rotated
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
WIDTHS = {"hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 32}
# For each generation, by its classes' name: its language model, and what is its own in the encoder.
KINDS = {
    "Qwen2VL": ("qwen2_vl_text", {"embed_dim": 32, "hidden_size": 32, "mlp_ratio": 2}),
    # Several windows even in a small picture.
    "Qwen2_5_VL": ("qwen2_5_vl_text", {**WIDTHS, "window_size": 56, "fullatt_block_indexes": [1]}),
    "Qwen3VL": (
        "qwen3_vl_text",
        {
            **WIDTHS,
            "depth": 3,
            "patch_size": 14,
            "deepstack_visual_indexes": [0, 1],
            "num_position_embeddings": 16,
        },
    ),
    "Qwen3_5": ("qwen3_5_text", {**WIDTHS, "patch_size": 14, "num_position_embeddings": 16}),
}


def build(folder, seed=0, kind="Qwen2_5_VL"):
    language, vision = KINDS[kind]
    tokenizer = parts.tokenizer(
        image="<|image_pad|>", more=["<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    )
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 168**2})
    if kind.startswith("Qwen3"):
        template = TEMPLATE + THINKING * (kind == "Qwen3_5")
        processor = transformers.Qwen3VLProcessor(
            images, tokenizer, transformers.Qwen3VLVideoProcessor(), template
        )
    else:
        videos = transformers.Qwen2VLVideoProcessor()
        processor = getattr(transformers, f"{kind}Processor")(images, tokenizer, videos, TEMPLATE)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    deeper = {"Qwen3VL": {"head_dim": 8, "num_hidden_layers": 3}, "Qwen3_5": RECURRENT}.get(kind, {})
    config = getattr(transformers, f"{kind}Config")(
        vision_config={"depth": 2, "num_heads": 4, "initializer_range": 0.1, **vision},
        text_config=parts.language(language, tokenizer, rope_parameters=rope, **deeper),
        image_token_id=parts.IMAGE_TOKEN,
        video_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
    )
    model = parts.create(config, seed)
    model.generation_config.eos_token_id = [2, 0]  # as published: the end of a turn, and the padding
    return parts.save(folder, model, processor)
