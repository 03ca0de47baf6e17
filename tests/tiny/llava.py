import transformers

from tests.tiny import parts
from vlmcd.models.families.llava import SYSTEM

# As published: a system turn has no label, and nothing ends an answer but a space.
TEMPLATE = (
    "{% for turn in messages %}{% if turn.role != 'system' %}{{ turn.role | upper }}: {% endif %}"
    "{% for part in turn.content %}{{ part.text + ' ' if part.type == 'text' else '<image>\n' }}{% endfor %}"
    "{% endfor %}ASSISTANT:"
)


def processor(side=64, patch=16):
    images = transformers.CLIPImageProcessor(
        size={"shortest_edge": side}, crop_size={"height": side, "width": side}
    )
    return transformers.LlavaProcessor(
        images, parts.tokenizer("<s> $A"), patch, "default", TEMPLATE, num_additional_image_tokens=1
    )


def full_size_processor():
    """The system prompt takes a token for each word, as it does in the real tokenizer."""
    made = processor(side=336, patch=14)
    made.tokenizer.add_tokens([f" {word}" for word in SYSTEM.split()[1:]])
    return made


def build(folder, seed=0):
    made = processor()
    config = transformers.LlavaConfig(
        vision_config={**parts.VISION, "model_type": "clip_vision_model", "num_hidden_layers": 3},
        text_config=parts.language("llama", made.tokenizer),
        image_token_index=parts.IMAGE_TOKEN,
    )
    return parts.save(folder, parts.create(config, seed), made)


def build_next(folder, seed=1):
    """With Mistral, whose window slides in every layer."""
    tokenizer, grids = parts.tokenizer("<s> $A"), [[64, 128], [128, 64], [128, 128], [192, 64], [64, 192]]
    images = transformers.LlavaNextImageProcessor(
        size={"shortest_edge": 64}, crop_size=parts.SQUARE, image_grid_pinpoints=grids
    )
    made = transformers.LlavaNextProcessor(
        images, tokenizer, 16, "default", parts.template("<image>\n"), num_additional_image_tokens=1
    )
    config = transformers.LlavaNextConfig(
        vision_config={**parts.VISION, "model_type": "clip_vision_model", "num_hidden_layers": 3},
        text_config=parts.language("mistral", tokenizer, sliding_window=60),
        image_token_index=parts.IMAGE_TOKEN,
        image_grid_pinpoints=grids,
        initializer_range=0.3,
    )
    return parts.save(folder, parts.create(config, seed), made)


def build_onevision(folder, seed=0):
    tokenizer, most = parts.tokenizer(more=["<video>"]), "anyres_max_3"  # so that a larger grid is shrunk
    grids = [[64 * rows, 64 * columns] for rows in (1, 2, 3) for columns in (1, 2, 3)]
    images = transformers.LlavaOnevisionImageProcessor(size=parts.SQUARE, image_grid_pinpoints=grids)
    videos, template = transformers.LlavaOnevisionVideoProcessor(), parts.template("<image>\n")
    made = transformers.LlavaOnevisionProcessor(
        images, tokenizer, videos, 16, "full", template, vision_aspect_ratio=most
    )
    config = transformers.LlavaOnevisionConfig(
        vision_config={**parts.VISION, "model_type": "siglip_vision_model", "vision_use_head": False},
        text_config=parts.language("qwen2", tokenizer),
        image_token_index=parts.IMAGE_TOKEN,
        video_token_index=4,
        image_grid_pinpoints=grids,
        vision_aspect_ratio=most,
        initializer_range=0.3,
    )
    return parts.save(folder, parts.create(config, seed), made)
