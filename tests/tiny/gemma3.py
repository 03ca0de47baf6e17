import torch
import transformers

from tests.tiny import parts

# As published: the template has the start token, which the tokenizer would add again, and no system turn.
TEMPLATE = (
    "<s>user\n{% if messages[0].role == 'system' %}{{ messages[0].content[0].text }}\n\n{% endif %}"
    "{% for turn in messages if turn.role != 'system' %}"
    "{% if not loop.first %}{{ 'model\n' if turn.role == 'assistant' else 'user\n' }}{% endif %}"
    "{% for part in turn.content %}{{ part.text if part.type == 'text' else '<start_of_image>' }}"
    "{% endfor %}<end_of_turn>\n{% endfor %}model"
)
TOKENS = {"image_token": "<image>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}


def build(folder, seed=0):
    """Its window is shorter than any prompt, and its config omits the end of a turn, as a fine-tune's can."""
    tokenizer = parts.tokenizer(
        "<s> $A", more=["<start_of_image>", "<end_of_image>", "<end_of_turn>"], extra_special_tokens=TOKENS
    )
    images = transformers.Gemma3ImageProcessor(size=parts.SQUARE)
    layers = ["sliding_attention", "full_attention"]
    rope = {
        "sliding_attention": {"rope_type": "default", "rope_theta": 10.0},
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 100.0},
    }
    config = transformers.Gemma3Config(
        vision_config={**parts.VISION, "vision_use_head": False},
        text_config=parts.language(
            "gemma3_text",
            tokenizer,
            head_dim=8,
            query_pre_attn_scalar=8,
            sliding_window=6,
            layer_types=layers,
            rope_parameters=rope,
        ),
        mm_tokens_per_image=4,
        image_token_index=parts.IMAGE_TOKEN,
        boi_token_index=4,
        eoi_token_index=5,
    )
    model = parts.create(config, seed)
    torch.nn.init.normal_(
        model.model.multi_modal_projector.mm_input_projection_weight, std=0.05
    )  # from zeros
    torch.nn.init.normal_(model.lm_head.weight, std=0.03)  # tied and larger, it repeats its last token
    torch.nn.init.constant_(model.model.language_model.norm.weight, 10)
    return parts.save(folder, model, transformers.Gemma3Processor(images, tokenizer, TEMPLATE, 4))
