import transformers

from tests.tiny import parts

TEMPLATE = "USER: <image>\n{{ messages[0].content[-1].text }} ASSISTANT:"


def processor(side=64, patch=16):
    images = transformers.CLIPImageProcessor(
        size={"shortest_edge": side}, crop_size={"height": side, "width": side}
    )
    return transformers.LlavaProcessor(
        images, parts.tokenizer("<s> $A"), patch, "default", TEMPLATE, num_additional_image_tokens=1
    )


def build(folder, seed=0):
    made = processor()
    config = transformers.LlavaConfig(
        vision_config={**parts.VISION, "model_type": "clip_vision_model", "num_hidden_layers": 3},
        text_config=parts.language("llama", made.tokenizer),
        image_token_index=parts.IMAGE_TOKEN,
    )
    return parts.save(folder, parts.create(config, seed), made)
